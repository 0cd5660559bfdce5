"""Leases clusters, and reports their failures."""

import os
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pytest

from .cluster import Cluster
from .connection import Connection, KubelingError
from .values import convert_keywords

__tracebackhide__ = True


class Client:
    """The server of one pytest process. Relative paths start from `directory`."""

    def __init__(self, directory: Path, config: Mapping[str, object], runner_pid: int, artifacts: Path | None) -> None:
        self._connection = Connection(directory, runner_pid)
        self._config = convert_keywords(config)
        self._artifacts = artifacts
        #: The leased clusters, and for each whether a failure has its diagnosis already.
        self._is_diagnosed: dict[Cluster, bool] = {}
        #: The name of the directory for the artifacts of a failure.
        self.test_name = "test"

    @contextmanager
    def lease(self, **config: object) -> Generator[Cluster]:
        """Leases a clean cluster. `config` replaces fields of `[tool.kubeling]`, and None removes one."""
        params = {"config": self._config | convert_keywords(config), "environment": os.environ}
        cluster = Cluster(self._connection, self._connection.call("lease", params))
        self._is_diagnosed[cluster] = False
        try:
            yield cluster
        except BaseException as error:
            is_failure = isinstance(error, (Exception, pytest.fail.Exception))
            for text in self._release(cluster, has_failed=True, needs_diagnosis=is_failure).values():
                error.add_note(text)
            raise
        is_diagnosed = self._is_diagnosed[cluster]
        result = self._release(cluster, has_failed=is_diagnosed, needs_diagnosis=not is_diagnosed)
        if "failure" in result:
            raise KubelingError(f"{result['failure']}\n\n{result.get('diagnosis', '')}".rstrip())

    def check_clusters(self) -> None:
        """Raises `KubelingError` if an operator or a component has exited, or a client of an earlier lease wrote."""
        for cluster in list(self._is_diagnosed):
            cluster.call("check")

    def diagnose_clusters(self, preceding_text: str) -> dict[str, str]:
        """Returns the diagnosis of each leased cluster by its name, without the parts in `preceding_text`."""
        diagnoses = {}
        for cluster in list(self._is_diagnosed):
            self._is_diagnosed[cluster] = True
            try:
                diagnoses[cluster.name] = cluster.call(
                    "diagnose", preceding_text=preceding_text, **self._get_artifact_params()
                )
            except KubelingError as error:
                diagnoses[cluster.name] = f"The diagnosis failed: {error}"
        return diagnoses

    def close(self) -> None:
        """Stops the server."""
        self._connection.close()

    def _release(self, cluster: Cluster, *, has_failed: bool, needs_diagnosis: bool) -> dict[str, str]:
        del self._is_diagnosed[cluster]
        return dict(cluster.call("release", failed=has_failed, diagnose=needs_diagnosis, **self._get_artifact_params()))

    def _get_artifact_params(self) -> dict[str, object]:
        return {"test": self.test_name, **({"artifacts": self._artifacts} if self._artifacts else {})}
