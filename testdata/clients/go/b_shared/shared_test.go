package shared

import (
	"suite"
	"testing"
)

func TestNextPackage(t *testing.T) { suite.LeaseClean(t) }
