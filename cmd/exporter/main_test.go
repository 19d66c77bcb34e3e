package main

import (
	"io"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"poisonwatch": main})
}

// TestScripts runs the scripts that need no broker. Those that do lie in folders of testdata, each with a test that stages it.
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true})
}

// Exit code 1 from check would tell a monitor that it watched, and found a warning.
func TestEveryUsageErrorOfCheckExitsWith3(t *testing.T) {
	want := func(args ...string) {
		t.Helper()
		if code := run(args, io.Discard, io.Discard); code != 3 {
			t.Errorf("%q exits with %d", args, code)
		}
	}
	want("--no-such-flag", "check")
	t.Setenv("POISONWATCH_WATCH", "long")
	want("check")
}
