// Package suite has tests that fail on purpose. test/clients/go.test.ts checks their results.
package suite

import "kubeling"

const Marker = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "marker"}}`

// LeaseClean fails if an earlier test's marker exists, and then creates the marker.
func LeaseClean(t kubeling.TestingT) *kubeling.Cluster {
	cluster := kubeling.Lease(t, kubeling.Config{"preset": "envtest"})
	t.Logf("cluster=%s", cluster.Name)
	if objects := cluster.List("configmaps"); len(objects) > 0 {
		t.Fatalf("the cluster has %v", objects)
	}
	cluster.Apply([]byte(Marker))
	return cluster
}
