package web

import (
	"slices"
	"testing"
	"time"

	"kubeling"
)

// Tests with equal configs share warm clusters, also across packages.
var config = kubeling.Config{"nodes": 2}

func getField(object kubeling.Object, section, field string) any {
	return object[section].(map[string]any)[field]
}

func TestPodsLeaveAFailedNode(t *testing.T) {
	cluster := kubeling.Lease(t, config)
	cluster.Apply("config/web.yaml")
	cluster.WaitForRollout("deployment/web", kubeling.Options{"timeout": time.Minute})

	node := getField(cluster.List("pods")[0], "spec", "nodeName").(string)
	cluster.FailNodes([]string{node})
	cluster.WaitForIdle()
	cluster.WaitForRollout("deployment/web")

	isReplacement := func(pod kubeling.Object) bool { return getField(pod, "spec", "nodeName") != node }
	for _, pod := range slices.DeleteFunc(cluster.List("pods"), isReplacement) {
		if getField(pod, "metadata", "deletionTimestamp") == nil {
			t.Errorf("pod %v is still on the failed node %s", getField(pod, "metadata", "name"), node)
		}
	}
}

func TestAMissingImageMakesTheDeploymentUnavailable(t *testing.T) {
	cluster := kubeling.Lease(t, config)
	rule := cluster.Simulate(kubeling.Options{"image": "web", "outcome": "image-pull-error"})
	cluster.Apply("config/web.yaml")
	cluster.WaitForCondition("deployment/web", "Available", kubeling.Options{"status": "False"})
	cluster.WaitForIdle()

	cluster.RemovePodRule(rule)
	cluster.WaitForRollout("deployment/web")
}

// As in envtest, no controller runs, so the test writes the status itself.
func TestWrittenStatusStays(t *testing.T) {
	cluster := kubeling.Lease(t, kubeling.Config{"preset": "envtest", "manifests": "config"})
	status := kubeling.Object{"status": kubeling.Object{"replicas": 2, "readyReplicas": 1}}
	cluster.Patch("deployment/web", status, kubeling.Options{"subresource": "status"})

	if actual := getField(cluster.Get("deployment/web"), "status", "readyReplicas"); actual != 1.0 {
		t.Errorf("readyReplicas is %v, expected 1", actual)
	}
}
