package features

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"suite"
	"sync"
	"testing"
	"time"

	"kubeling"
)

func TestCheckpoints(t *testing.T) {
	cluster := suite.LeaseClean(t)
	checkpoint := cluster.Checkpoint()
	t.Run("remove", func(t *testing.T) {
		cluster := cluster.WithTest(t)
		if !cluster.Remove("configmap/marker") {
			t.Error("no marker")
		}
		cluster.WaitForDeletion("configmap/marker")
	})
	cluster.Restore(checkpoint)
	cluster.WaitFor("configmap/marker")
	cluster.Reset()
	var failure *kubeling.Error
	err := cluster.Call("waitFor", kubeling.Options{"ref": "configmap/marker", "options": kubeling.Options{"timeout": 50 * time.Millisecond}}, nil)
	if !errors.As(err, &failure) || failure.Name != "WaitTimeoutError" {
		t.Errorf("error is %v", err)
	}
	if _, err := os.Stat(cluster.KubeconfigFor(kubeling.Options{"user": "dev"})); err != nil {
		t.Error(err)
	}
}

func TestSpawn(t *testing.T) {
	cluster := suite.LeaseClean(t)
	t.Setenv("LATE", "set")
	script := `echo "$LATE $EXTRA $KUBECONFIG"; echo port 80; exec sleep 600`
	operator := cluster.Spawn([]string{"sh", "-c", script}, kubeling.Options{"ready": regexp.MustCompile(`port \d+`), "env": map[string]string{"EXTRA": "extra"}})
	operator.WaitForOutput("extra", kubeling.Options{"timeout": time.Minute})
	if output := operator.Output(); !strings.HasPrefix(output, "set extra "+cluster.Kubeconfig) {
		t.Errorf("output is %q", output)
	}
	if code := operator.Stop(); code != 143 {
		t.Errorf("exit code is %d", code)
	}
	if code := cluster.Spawn([]string{"sh", "-c", `exit ${LATE:+3}`}, kubeling.Options{"allowExit": true}).WaitForExit(); code != 3 {
		t.Errorf("exit code is %d", code)
	}
}

func TestAssertionFails(t *testing.T) {
	suite.LeaseClean(t).Spawn([]string{"sh", "-c", "echo reconciling; exec sleep 600"}, kubeling.Options{"ready": "reconciling"})
	t.Error("an assertion")
}

// The error of the wait is ignored, so only the release can fail these tests.
func waitForExit(cluster *kubeling.Cluster) {
	_ = cluster.Call("waitFor", kubeling.Options{"ref": "configmap/absent"}, nil)
}

func TestOperatorCrashes(t *testing.T) {
	cluster := suite.LeaseClean(t)
	cluster.Spawn([]string{"sh", "-c", "echo nil pointer; exit 2"})
	waitForExit(cluster)
}

func TestResetFails(t *testing.T) {
	cluster := suite.LeaseClean(t)
	cluster.Spawn([]string{"false"})
	waitForExit(cluster)
	cluster.Reset()
}

func TestInvalidConfig(t *testing.T) {
	kubeling.Lease(t, kubeling.Config{"nodse": 3})
}

func TestParallel(t *testing.T) {
	var leased sync.WaitGroup
	leased.Add(2)
	for _, name := range []string{"first", "second"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			defer leased.Wait()
			defer leased.Done()
			suite.LeaseClean(t)
		})
	}
}
