package main

import (
	"bufio"
	"context"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestDemoFindsItsIncidentsAndLeavesNothingRunning(t *testing.T) {
	defer goleak.VerifyNone(t)
	ctx, stop := context.WithTimeout(t.Context(), 5*time.Minute)
	defer stop()
	printed, out := io.Pipe()
	go func() { out.CloseWithError(run(ctx, out)) }()

	var all string
	lines := bufio.NewScanner(printed)
	for lines.Scan() {
		all += lines.Text() + "\n"
		switch line := lines.Text(); {
		case strings.Contains(line, " explain ") && strings.Contains(line, "--group=accounting"):
			paste(t, line, `"amount"`)
		case strings.Contains(line, " skip --"):
			if paste(t, line+" --execute", "201"); t.Failed() {
				stop()
			}
		case strings.Contains(line, "The recovery is finished"):
			stop()
		}
	}
	if lines.Err() != nil {
		t.Fatal(lines.Err())
	}
	for _, want := range []string{
		"critical: Partition stalled (group billing, topic orders, partition 0, offset 5)", "with a lag of 6",
		"critical: Consumer down (group accounting, topic invoices, partition 0, offset 200)", `field "amount" is a string`,
		"critical: Connector failed (connector search, group connect-search)", "JsonEOFException",
		"warning: Payload changed (topic signups)", `field "email" was renamed`, "from offset 400 on",
		"info: Slow consumer (group warehouse", "critical: Dead-letter flood (topic payments.DLT)", "--group=accounting",
		"ended: Partition stalled (group refunds", "ended: Consumer down (group accounting", "from 200 to 201, past the culprit, while the group had no member", "The recovery is finished",
	} {
		if !strings.Contains(all, want) {
			t.Errorf("%q is not in:\n%s", want, all)
		}
	}
}

// paste runs a printed command from a folder outside the clone.
func paste(t *testing.T, command, want string) {
	t.Helper()
	shell := exec.Command("sh", "-c", command)
	shell.Dir = t.TempDir()
	if out, err := shell.CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
		t.Errorf("%s gave %v, want %s in:\n%s", command, err, want, out)
	}
}
