package unrelated

import "testing"

// It leases nothing, so go test may cache its result.
func TestWithoutCluster(t *testing.T) {}
