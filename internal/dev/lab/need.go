// Package lab starts throw-away brokers and servers on loopback, and stages incidents on them.
package lab

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
)

// Need returns the path of a program on the PATH. If it is missing the test is skipped,
// or fails under `make test`, which sets POISONWATCH_TEST_REQUIRE. With -short it is always skipped.
func Need(t testing.TB, program string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out what needs " + program)
	}
	path, err := exec.LookPath(program)
	if err == nil {
		return path
	}
	if os.Getenv("POISONWATCH_TEST_REQUIRE") != "" {
		t.Fatalf("%s is not on the PATH", program)
	}
	reason := program + " is not on the PATH; `make test` installs it"
	if !testing.Verbose() {
		tellUser("SKIP " + t.Name() + ": " + reason)
	}
	t.Skip(reason)
	return ""
}

// tellUser prints a line past the go command, which discards all output of a package that
// passes: to that command's own standard error on Linux, and to the terminal elsewhere.
func tellUser(line string) {
	path := "/dev/tty"
	if runtime.GOOS == "linux" {
		path = fmt.Sprintf("/proc/%d/fd/2", os.Getppid())
	}
	// In a plain file, go's next line would be written over this one.
	if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
		return
	}
	if out, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
		defer out.Close()
		fmt.Fprintln(out, line)
	}
}
