// Package lab starts throw-away brokers and servers on loopback, and stages incidents on them.
package lab

import (
	"os"
	"os/exec"
	"testing"
)

// Need returns the path of a program on the PATH. If it is missing the test is skipped,
// or fails under `make test` and in CI.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err == nil {
		return path
	}
	if os.Getenv("POISONWATCH_TEST_REQUIRE") != "" {
		t.Fatalf("%s is not on the PATH", program)
	}
	t.Skipf("%s is not on the PATH; `make test` installs it", program)
	return ""
}
