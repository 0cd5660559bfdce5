"""The fixtures and hooks."""

import os
import sys
import tomllib
from collections.abc import Generator
from pathlib import Path

import pytest

from .client import Client
from .cluster import Cluster
from .values import convert_keywords

_CLIENT_KEY = pytest.StashKey[Client]()
#: These read KUBECONFIG once, when they are imported. kopf logs in through them.
_KUBECONFIG_MODULES = [
    f"{package}.{module}"
    for package in ("kubernetes", "kubernetes_asyncio")
    for module in ("config", "config.kube_config")
]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("kubeling").addoption(
        "--kubeling-artifacts", metavar="DIR", help="Save the objects, events and logs of each failed test under DIR."
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "kubeling(**config): replace fields of [tool.kubeling] for kubeling_cluster.")


def _read_project_config(root: Path) -> tuple[Path, dict[str, object]]:
    """Returns the directory of the nearest pyproject.toml at or above `root`, and its `[tool.kubeling]` table."""
    for directory in (root, *root.parents):
        if (path := directory / "pyproject.toml").is_file():
            return directory, tomllib.loads(path.read_text("utf-8-sig")).get("tool", {}).get("kubeling", {})
    return root, {}


@pytest.fixture(scope="session")
def kubeling_client(pytestconfig: pytest.Config) -> Generator[Client]:
    """Leases further clusters, and those of fixtures with a wider scope: `with kubeling_client.lease() as cluster`."""
    directory, config = _read_project_config(pytestconfig.rootpath)
    # The parent of a pytest-xdist worker is the controller.
    runner_pid = os.getppid() if hasattr(pytestconfig, "workerinput") else os.getpid()
    artifacts = pytestconfig.getoption("kubeling_artifacts")
    client = Client(
        directory, config, runner_pid, pytestconfig.invocation_params.dir / artifacts if artifacts else None
    )
    pytestconfig.stash[_CLIENT_KEY] = client
    yield client
    client.close()


def _set_default_cluster(cluster: Cluster, monkeypatch: pytest.MonkeyPatch) -> None:
    """Directs the clients that load the default kubeconfig to `cluster`, and away from the user's own."""
    for name, value in cluster.variables.items():
        if value is None:
            monkeypatch.delenv(name, raising=False)
        else:
            monkeypatch.setenv(name, value)
    for name in sys.modules.keys() & _KUBECONFIG_MODULES:
        monkeypatch.setattr(sys.modules[name], "KUBE_CONFIG_DEFAULT_LOCATION", cluster.kubeconfig, raising=False)


@pytest.fixture
def kubeling_cluster(kubeling_client: Client, request: pytest.FixtureRequest) -> Generator[Cluster]:
    """A clean cluster for the exclusive use of this test. KUBECONFIG names it until the test ends."""
    __tracebackhide__ = True
    config: dict[str, object] = {}
    for marker in reversed(list(request.node.iter_markers("kubeling"))):
        if marker.args:
            pytest.fail("pytest.mark.kubeling takes only keyword arguments, such as nodes=3.", pytrace=False)
        config |= convert_keywords(marker.kwargs)
    kubeling_client.test_name = request.node.nodeid
    with kubeling_client.lease(**config) as cluster, pytest.MonkeyPatch.context() as monkeypatch:
        _set_default_cluster(cluster, monkeypatch)
        yield cluster


def _get_client(item: pytest.Item) -> Client | None:
    """Returns the client if `item` uses it, directly or through another fixture."""
    is_used = "kubeling_client" in getattr(item, "fixturenames", ())
    return item.config.stash.get(_CLIENT_KEY, None) if is_used else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    """Makes an exit a failure of the test. The release would report it only as an error of the teardown."""
    __tracebackhide__ = True
    yield
    if client := _get_client(item):
        client.check_clusters()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Adds the diagnosis before the teardown of other fixtures changes the cluster."""
    report = yield
    client = _get_client(item)
    has_failed = report.failed or (call.excinfo and hasattr(report, "wasxfail"))
    if client and has_failed and report.when != "teardown":
        client.test_name = item.nodeid
        for name, diagnosis in client.diagnose_clusters(str(call.excinfo.value) if call.excinfo else "").items():
            title = f"kubeling diagnosis of {name}"
            # Unlike report.sections, these are also in JUnit XML, and --show-capture does not hide them.
            if add_section := getattr(report.longrepr, "addsection", None):
                add_section(title, diagnosis)
            else:
                report.sections.append((title, diagnosis))
    return report
