package kubeling

// Apply applies manifests: a path, YAML text, an object, or a slice of those. It returns the objects as stored.
func (c *Cluster) Apply(manifests any, options ...Options) []Object {
	c.t.Helper()
	if text, ok := manifests.([]byte); ok {
		manifests = string(text)
	}
	return mustCall[[]Object](c, "apply", Options{"manifests": manifests, "options": mergeOptions(options)})
}

// Get returns one object, such as "deployment/web".
func (c *Cluster) Get(ref string, options ...Options) Object {
	c.t.Helper()
	return mustCall[Object](c, "get", Options{"ref": ref, "options": mergeOptions(options)})
}

// List returns the objects of a kind, such as "pods".
func (c *Cluster) List(kind string, options ...Options) []Object {
	c.t.Helper()
	return mustCall[[]Object](c, "list", Options{"kind": kind, "options": mergeOptions(options)})
}

// Patch applies a merge patch, or a slice of JSON Patch operations.
func (c *Cluster) Patch(ref string, changes any, options ...Options) Object {
	c.t.Helper()
	return mustCall[Object](c, "patch", Options{"ref": ref, "changes": changes, "options": mergeOptions(options)})
}

// Remove deletes an object, and returns whether there was one.
func (c *Cluster) Remove(ref string, options ...Options) bool {
	c.t.Helper()
	return mustCall[bool](c, "remove", Options{"ref": ref, "options": mergeOptions(options)})
}

// WaitFor waits until an object exists.
func (c *Cluster) WaitFor(ref string, options ...Options) Object {
	c.t.Helper()
	return mustCall[Object](c, "waitFor", Options{"ref": ref, "options": mergeOptions(options)})
}

// WaitForRollout waits until a Deployment, StatefulSet or DaemonSet runs its current spec.
func (c *Cluster) WaitForRollout(ref string, options ...Options) Object {
	c.t.Helper()
	return mustCall[Object](c, "waitForRollout", Options{"ref": ref, "options": mergeOptions(options)})
}

// WaitForCondition waits until a condition, such as "Ready", is true for the current generation of an object.
func (c *Cluster) WaitForCondition(ref, conditionType string, options ...Options) Object {
	c.t.Helper()
	return mustCall[Object](c, "waitForCondition", Options{"ref": ref, "type": conditionType, "options": mergeOptions(options)})
}

// WaitForDeletion waits until an object is deleted.
func (c *Cluster) WaitForDeletion(ref string, options ...Options) {
	c.t.Helper()
	mustCall[any](c, "waitForDeletion", Options{"ref": ref, "options": mergeOptions(options)})
}

// WaitForIdle waits until the controllers, the scheduler and the simulator have no work left.
func (c *Cluster) WaitForIdle(options ...Options) {
	c.t.Helper()
	mustCall[any](c, "waitForIdle", Options{"options": mergeOptions(options)})
}

// Reset returns the cluster to the state in which it was leased.
func (c *Cluster) Reset() {
	c.t.Helper()
	mustCall[any](c, "reset", nil)
}

// Checkpoint identifies a saved state of one leased cluster.
type Checkpoint int

// Checkpoint saves the current state, for [Cluster.Restore].
func (c *Cluster) Checkpoint() Checkpoint {
	c.t.Helper()
	return mustCall[Checkpoint](c, "checkpoint", nil)
}

// Restore returns the cluster to a checkpoint.
func (c *Cluster) Restore(checkpoint Checkpoint) {
	c.t.Helper()
	mustCall[any](c, "restore", Options{"checkpoint": checkpoint})
}

// PodRule identifies a pod rule of one leased cluster.
type PodRule int

// Simulate scripts how the pods that match rule behave. A rule that never matches a pod fails the test.
func (c *Cluster) Simulate(rule Options) PodRule {
	c.t.Helper()
	return mustCall[PodRule](c, "simulate", Options{"rule": rule})
}

// RemovePodRule removes a rule of [Cluster.Simulate].
func (c *Cluster) RemovePodRule(rule PodRule) {
	c.t.Helper()
	mustCall[any](c, "removePodRule", Options{"rule": rule})
}

// FailNodes fails nodes, which is a slice of names or Options{"labelSelector": ...}, and returns their names.
func (c *Cluster) FailNodes(nodes any, options ...Options) []string {
	c.t.Helper()
	return mustCall[[]string](c, "failNodes", Options{"nodes": nodes, "options": mergeOptions(options)})
}

// RecoverNodes makes failed nodes Ready again, and returns their names.
func (c *Cluster) RecoverNodes(nodes any) []string {
	c.t.Helper()
	return mustCall[[]string](c, "recoverNodes", Options{"nodes": nodes})
}

// LoadImage loads an image into every real node. source is its name, Options{"archive": ...} or
// Options{"binary": ..., "image": ...}. Each result has "image" and "isNew".
func (c *Cluster) LoadImage(source any) []Object {
	c.t.Helper()
	return mustCall[[]Object](c, "loadImage", Options{"source": source})
}

// KubeconfigFor returns the path of a kubeconfig with only the rights of identity: "serviceAccount", or "user" and "groups".
func (c *Cluster) KubeconfigFor(identity Options) string {
	c.t.Helper()
	return mustCall[string](c, "kubeconfigFor", Options{"identity": identity})
}

// Diagnose returns the report that a failed test logs.
func (c *Cluster) Diagnose() string {
	c.t.Helper()
	return mustCall[string](c, "diagnose", nil)
}
