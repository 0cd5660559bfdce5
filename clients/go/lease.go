// Package kubeling gives each test a clean Kubernetes cluster.
//
//	func TestRollout(t *testing.T) {
//		cluster := kubeling.Lease(t, kubeling.Config{"nodes": 3})
//		cluster.Apply("../deploy")
//		cluster.WaitForRollout("deployment/web")
//	}
//
// It is a client of `kubeling serve --stdio`, which it finds in node_modules or on PATH.
package kubeling

import "maps"

// TestingT is the part of [testing.TB] that this package uses. Ginkgo's GinkgoT() has it too.
type TestingT interface {
	Cleanup(func())
	Errorf(format string, args ...any)
	Failed() bool
	Fatalf(format string, args ...any)
	Helper()
	Logf(format string, args ...any)
	Name() string
}

// Cluster is a cluster for the exclusive use of one test. Except for [Cluster.Call], its methods end that test
// with Fatalf if they fail, so they must be called from its goroutine.
type Cluster struct {
	// Name is the value of --name in kubeling's commands.
	Name string
	// Kubeconfig is the path of an admin kubeconfig for this cluster alone.
	Kubeconfig string
	// KubeVersion is the version that the apiserver reports, such as "1.34.3".
	KubeVersion string

	t      TestingT
	server *connection
	lease  int
}

// Lease returns a clean cluster, and releases it in the cleanup of t. It then fails t if a spawned operator or a
// component has exited, and logs the diagnosis if t has failed. Call t.Parallel before Lease.
func Lease(t TestingT, config Config) *Cluster {
	t.Helper()
	requireNoError(t, disableTestCache())
	server, err := connect()
	requireNoError(t, err)
	var result struct {
		Lease                         int
		Name, Kubeconfig, KubeVersion string
	}
	requireNoError(t, server.call("lease", Options{"config": config, "environment": getEnvironment()}, &result))
	cluster := &Cluster{
		Name: result.Name, Kubeconfig: result.Kubeconfig, KubeVersion: result.KubeVersion,
		t: t, server: server, lease: result.Lease,
	}
	t.Cleanup(cluster.release)
	return cluster
}

func (c *Cluster) release() {
	c.t.Helper()
	params := Options{"failed": c.t.Failed(), "test": c.t.Name()}
	// Without -artifacts, that directory is deleted when the test ends.
	if t, ok := c.t.(interface{ ArtifactDir() string }); ok && getFlagValue("test.artifacts") == "true" {
		params["artifacts"] = t.ArtifactDir()
	}
	var result struct{ Failure, Diagnosis string }
	if err := c.Call("release", params, &result); err != nil {
		result.Failure = err.Error()
	}
	// The diagnosis comes first, because Ginkgo's Errorf does not return.
	if result.Diagnosis != "" {
		c.t.Logf("kubeling: diagnosis of the cluster %s:\n%s", c.Name, result.Diagnosis)
	}
	if result.Failure != "" {
		c.t.Errorf("kubeling: %s", result.Failure)
	}
}

// WithTest returns the same cluster with methods that fail t, for a subtest of the test that leased it.
func (c *Cluster) WithTest(t TestingT) *Cluster {
	copied := *c
	copied.t = t
	return &copied
}

// Call calls any method of the protocol on this lease, and decodes its result into result unless that is nil.
// It does not fail the test, so any goroutine may call it. An error of the server is an [*Error].
func (c *Cluster) Call(method string, params Options, result any) error {
	leaseParams := Options{"lease": c.lease}
	maps.Copy(leaseParams, params)
	return c.server.call(method, leaseParams, result)
}

func mustCall[Result any](c *Cluster, method string, params Options) Result {
	c.t.Helper()
	var result Result
	requireNoError(c.t, c.Call(method, params, &result))
	return result
}

func requireNoError(t TestingT, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("kubeling: %v", err)
	}
}
