import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import types
from datetime import timedelta
from pathlib import Path

import pytest
from pytest_kubeling import KubelingError

# The module of the kubernetes package that reads KUBECONFIG when it is imported.
kube_config = sys.modules["kubernetes.config.kube_config"] = types.ModuleType("kube_config")
kube_config.KUBE_CONFIG_DEFAULT_LOCATION = "~/.kube/config"


def wait_for_exit(cluster):
    """The error of the wait is ignored, so only the plugin can fail the test."""
    with contextlib.suppress(KubelingError):
        cluster.wait_for("configmap/absent")


def test_checkpoints(cluster):
    checkpoint = cluster.checkpoint()
    assert cluster.remove("configmap/marker")
    cluster.wait_for_deletion("configmap/marker")
    cluster.restore(checkpoint)
    cluster.wait_for("configmap/marker")
    cluster.reset()
    with pytest.raises(KubelingError) as caught:
        cluster.wait_for("configmap/marker", timeout=timedelta(milliseconds=50))
    assert caught.value.name == "WaitTimeoutError"
    assert Path(cluster.kubeconfig_for(user="dev")).exists()


def test_spawn(cluster, monkeypatch):
    assert os.environ["KUBECONFIG"] == kube_config.KUBE_CONFIG_DEFAULT_LOCATION == cluster.kubeconfig
    monkeypatch.setenv("LATE", "set")
    script = 'echo "$LATE ${HOME-unset} $KUBECONFIG"; echo PORT 80; exec sleep 600'
    operator = cluster.spawn(["sh", "-c", script], ready=re.compile(r"port \d+", re.I), env={"HOME": None})
    operator.wait_for_output("unset", from_="start", timeout="1m")
    assert operator.get_output().startswith(f"set unset {cluster.kubeconfig}")
    assert operator.stop() == 143
    assert cluster.spawn("sh -c 'exit 3'", allow_exit=True).wait_for_exit() == 3


def test_assertion_fails(cluster):
    cluster.spawn(["sh", "-c", "echo recon''ciling; exec sleep 600"], ready="ciling")
    assert cluster.name == "another"


def test_operator_crashes(cluster):
    cluster.spawn(["sh", "-c", "exit 2"])
    wait_for_exit(cluster)


def test_times_out(cluster):
    """Interrupts a request as pytest-timeout does."""
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("Timeout"))
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    cluster.spawn("sleep 600", ready="never", timeout="10m")


def test_after_timeout(cluster):
    pass


@pytest.mark.kubeling(nodse=3)
def test_invalid_config(cluster):
    pass


def test_own_lease_fails(kubeling_client):
    with kubeling_client.lease() as cluster:
        cluster.spawn("false")
        wait_for_exit(cluster)


def test_stale_client_writes(kubeling_client, tmp_path):
    with kubeling_client.lease() as cluster:
        earlier_kubeconfig = shutil.copy(cluster.kubeconfig, tmp_path)
    with kubeling_client.lease() as cluster:
        kubectl = ["node_modules/.bin/kubeling", "kubectl", "--name", cluster.name, "--"]
        subprocess.run([*kubectl, "--kubeconfig", earlier_kubeconfig, "create", "configmap", "stale"], check=True)


def test_component_crashes(cluster):
    process = Path(cluster.kubeconfig).parent / "components/etcd/process.json"
    os.kill(int(re.search(r'"pid": ?(\d+)', process.read_text())[1]), signal.SIGKILL)
    wait_for_exit(cluster)
