package kubeling

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
)

const (
	protocolVersion = 1
	installCommand  = "npm install --save-dev kubeling"
)

// packageDirectory is read before a test can change the working directory.
var packageDirectory, _ = os.Getwd()

// connect starts the server of this process. It exits when this process does, since its input then ends.
var connect = sync.OnceValues(func() (*connection, error) {
	executable, err := findExecutable()
	if err != nil {
		return nil, err
	}
	command := exec.Command(executable, "serve", "--stdio")
	command.Dir = packageDirectory
	command.Stderr = os.Stderr
	stdin, stdinError := command.StdinPipe()
	stdout, stdoutError := command.StdoutPipe()
	if err := errors.Join(stdinError, stdoutError, command.Start()); err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", executable, err)
	}
	server := newConnection(stdout, stdin)
	runnerPID := getRunnerPID()
	err = server.call("initialize", Options{"protocolVersion": protocolVersion, "runnerPid": runnerPID}, nil)
	if errors.Is(err, errServerExited) {
		err = fmt.Errorf("%w. It needs kubeling 0.2 or later, and Node.js on PATH. Run: %s@latest", err, installCommand)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", executable, err)
	}
	go exitWithRunner(server, runnerPID)
	return server, nil
})

// findExecutable prefers the version that the project has installed.
func findExecutable() (string, error) {
	for directory := packageDirectory; ; directory = filepath.Dir(directory) {
		if path, err := exec.LookPath(filepath.Join(directory, "node_modules", ".bin", "kubeling")); err == nil {
			return path, nil
		}
		if directory == filepath.Dir(directory) {
			break
		}
	}
	path, err := exec.LookPath("kubeling")
	if err != nil {
		return "", fmt.Errorf("kubeling is neither on PATH nor in a node_modules at or above %s. Run: %s", packageDirectory, installCommand)
	}
	return path, nil
}

// getRunnerPID returns the process that the clusters last for. Each runner is recognized by a flag that it
// always passes. The parent of any other test binary may be a shell, which would keep the clusters for days.
func getRunnerPID() int {
	const goTestFlag, ginkgoFlag = "-test.paniconexit0", "--test.timeout=0"
	if slices.Contains(os.Args, goTestFlag) || slices.Contains(os.Args, ginkgoFlag) && flag.Lookup("ginkgo.seed") != nil {
		return os.Getppid()
	}
	return os.Getpid()
}

// exitWithRunner ends a test binary whose runner was killed, and whose clusters are therefore deleted.
func exitWithRunner(server *connection, runnerPID int) {
	<-server.closed
	if runnerPID != os.Getpid() && runnerPID != os.Getppid() {
		os.Exit(1)
	}
}

// disableTestCache keeps `go test` from reporting a cached pass after a manifest or an operator has changed.
// Its cache key has only the files that the test binary itself opened. It stores no result without the list of
// those files: see saveOutput in cmd/go/internal/test/test.go.
func disableTestCache() error {
	path := getFlagValue("test.testlogfile")
	if path == "" {
		return nil
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("cannot keep go test from caching this result: %w. Pass -count=1", err)
	}
	return nil
}

func getFlagValue(name string) string {
	if definition := flag.Lookup(name); definition != nil {
		return definition.Value.String()
	}
	return ""
}
