package hold

import (
	"os"
	"suite"
	"testing"
	"time"
)

func TestHolds(t *testing.T) {
	suite.LeaseClean(t).Spawn([]string{"sh", "-c", `touch "$0"; sleep 600; true`, os.Getenv("READY_FILE")})
	time.Sleep(10 * time.Minute)
}
