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
	if file, ok := w.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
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
