package main

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestDemoFindsThePoisonRecordAndLeavesNothingRunning(t *testing.T) {
	defer goleak.VerifyNone(t)
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	printed, out := io.Pipe()
	go func() { out.CloseWithError(run(ctx, out)) }()

	var verdict string
	lines := bufio.NewScanner(printed)
	for lines.Scan() {
		if strings.Contains(lines.Text(), "is stalled") {
			verdict = lines.Text()
			stop()
		}
	}
	if want := "Group billing is stalled at offset 5 with a lag of 6."; verdict != want || lines.Err() != nil {
		t.Errorf("got %q and error %v, want %q", verdict, lines.Err(), want)
	}
}
