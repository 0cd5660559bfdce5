from datetime import timedelta

import pytest


def test_pods_leave_a_failed_node(kubeling_cluster):
    kubeling_cluster.apply("config/web.yaml")
    kubeling_cluster.wait_for_rollout("deployment/web", timeout=timedelta(minutes=1))

    node = kubeling_cluster.list("pods")[0]["spec"]["nodeName"]
    kubeling_cluster.fail_nodes([node])
    kubeling_cluster.wait_for_idle()
    kubeling_cluster.wait_for_rollout("deployment/web")

    pods = kubeling_cluster.list("pods", field_selector=f"spec.nodeName={node}")
    assert [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]] == []
    assert kubeling_cluster.recover_nodes([node]) == [node]


def test_a_missing_image_makes_the_deployment_unavailable(kubeling_cluster):
    rule = kubeling_cluster.simulate(image="web", outcome="image-pull-error")
    kubeling_cluster.apply("config/web.yaml")
    kubeling_cluster.wait_for_condition("deployment/web", "Available", status="False")
    kubeling_cluster.wait_for_idle()

    kubeling_cluster.remove_pod_rule(rule)
    kubeling_cluster.wait_for_rollout("deployment/web")


@pytest.mark.kubeling(preset="envtest", nodes=None, manifests="config")
def test_written_status_stays(kubeling_cluster):
    """As in envtest, no controller runs, so the test writes the status itself."""
    kubeling_cluster.patch("deployment/web", {"status": {"replicas": 2, "readyReplicas": 1}}, subresource="status")

    assert kubeling_cluster.get("deployment/web")["status"]["readyReplicas"] == 1
