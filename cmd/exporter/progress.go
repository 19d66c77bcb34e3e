package main

import (
	"context"
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// showProgress draws a bar that fills over the given time, if w is a terminal. stop erases it.
func showProgress(w io.Writer, length time.Duration) (stop func()) {
	if !isTerminal(w) {
		return func() {}
	}
	bar := progressbar.NewOptions64(int64(length), progressbar.OptionSetWriter(w), progressbar.OptionClearOnFinish(),
		progressbar.OptionSetDescription("Watching for "+length.String()), progressbar.OptionSetWidth(30))
	ctx, cancel := context.WithCancel(context.Background())
	var drawing sync.WaitGroup
	drawing.Go(func() {
		start := time.Now()
		for ctx.Err() == nil {
			_ = bar.Set64(int64(min(time.Since(start), length-1))) // full only after the last poll
			time.Sleep(100 * time.Millisecond)
		}
		_ = bar.Finish()
	})
	return func() {
		cancel()
		drawing.Wait()
	}
}

// stepBar returns a function that draws the progress of one step after another, if w is a terminal.
func stepBar(w io.Writer) func(step string, done, total int64) {
	if !isTerminal(w) {
		return func(string, int64, int64) {}
	}
	var bar *progressbar.ProgressBar
	current := ""
	return func(step string, done, total int64) {
		if step != current && bar != nil {
			_ = bar.Finish()
			bar = nil
		}
		if current = step; step == "" {
			return
		}
		if total == 0 {
			total = -1 // a spinner
		}
		if bar == nil {
			bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(w), progressbar.OptionClearOnFinish(), progressbar.OptionShowCount(),
				progressbar.OptionSetDescription(step), progressbar.OptionSetWidth(30), progressbar.OptionThrottle(100*time.Millisecond))
		}
		_ = bar.Set64(done)
	}
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
