"""Some of these tests fail on purpose. test/clients/pytest.test.ts checks their results."""

import pytest


@pytest.fixture
def cluster(kubeling_cluster):
    """Fails if an earlier test's marker exists, and then creates the marker."""
    print(f"cluster={kubeling_cluster.name}")
    assert kubeling_cluster.list("configmaps") == []
    kubeling_cluster.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "marker"}})
    return kubeling_cluster
