package panics

import (
	"suite"
	"testing"
)

func TestPanics(t *testing.T) {
	suite.LeaseClean(t)
	panic("on purpose")
}
