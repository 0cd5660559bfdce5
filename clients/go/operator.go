package kubeling

// Operator is a program that runs against a cluster until the next reset, or the end of the test.
type Operator struct {
	cluster *Cluster
	handle  int
}

// Spawn starts command with KUBECONFIG set. Unless options has "allowExit", its exit fails the test.
func (c *Cluster) Spawn(command []string, options ...Options) *Operator {
	c.t.Helper()
	params := Options{"command": command, "options": mergeOptions(options), "environment": getEnvironment()}
	return &Operator{cluster: c, handle: mustCall[int](c, "spawn", params)}
}

// Output returns its stdout and stderr since it last started.
func (o *Operator) Output() string {
	o.cluster.t.Helper()
	return mustCall[string](o.cluster, "getOutput", Options{"operator": o.handle})
}

// WaitForOutput waits for a further match of pattern, which is a string or a *regexp.Regexp.
func (o *Operator) WaitForOutput(pattern any, options ...Options) {
	o.cluster.t.Helper()
	mustCall[any](o.cluster, "waitForOutput", Options{"operator": o.handle, "pattern": pattern, "options": mergeOptions(options)})
}

// WaitForExit declares its exit expected, waits for it, and returns the exit code.
func (o *Operator) WaitForExit() int {
	o.cluster.t.Helper()
	return mustCall[int](o.cluster, "waitForExit", Options{"operator": o.handle})
}

// Stop terminates it and its children, and returns the exit code.
func (o *Operator) Stop() int {
	o.cluster.t.Helper()
	return mustCall[int](o.cluster, "stopOperator", Options{"operator": o.handle})
}
