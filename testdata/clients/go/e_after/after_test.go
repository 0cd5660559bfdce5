package after

import (
	"suite"
	"testing"
)

func TestAfterTimeout(t *testing.T) { suite.LeaseClean(t) }
