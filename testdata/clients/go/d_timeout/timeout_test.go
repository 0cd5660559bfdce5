package timeout

import (
	"suite"
	"testing"
	"time"
)

// As -timeout does, it panics in a timer's goroutine, so that no cleanup runs.
func TestTimesOut(t *testing.T) {
	cluster := suite.LeaseClean(t)
	time.AfterFunc(100*time.Millisecond, func() { panic("test timed out") })
	cluster.WaitFor("configmap/absent")
}
