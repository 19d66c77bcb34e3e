// Command demo stages a poison record and a dead-letter flood on an in-process Kafka, and runs the exporter against it.
package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/poisonwatch/poisonwatch/internal/app"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/lab"
)

// stallAfter is far below the default, so that nobody has to wait.
const stallAfter = 5 * time.Second

func main() {
	if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, "demo: takes no arguments. It stages a poison record on an in-process Kafka, and runs until Ctrl-C.")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer) error {
	kafka, err := lab.StartKafka()
	if err != nil {
		return err
	}
	defer kafka.Close()
	if err := stage(kafka); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Fprintf(out, intro, kafka.Addr(), stallAfter)

	cluster := config.DefaultKafka(kafka.Addr())
	cluster.StallAfter = stallAfter
	cfg := config.Config{PollInterval: time.Second, Kafka: []config.Kafka{cluster}}
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))

	parts, running := errgroup.WithContext(ctx)
	parts.Go(func() error { return app.Serve(running, cfg, listener, logger) })
	parts.Go(func() error { return flood(running, kafka) })
	parts.Go(func() error {
		page := "http://" + listener.Addr().String()
		found, err := awaitStall(running, page)
		if err == nil {
			fmt.Fprintf(out, verdict, found.group, found.offset, found.lag, page, kafka.Addr())
		}
		return err
	})
	if err := parts.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

const intro = `A throw-away Kafka is up at %s.
Topic orders holds 5 integers, 1 string and 5 integers. Group billing fails on the string, and tries again for ever.
Beside it, dead letters flood into payments.DLT. Group shipping is healthy.
poisonwatch is watching, with --kafka.stall-after=%s ...

`

const verdict = `Group %[1]s is stalled at offset %[2]d with a lag of %[3]d.

Open %[4]s/ for the status page, or %[4]s/metrics.

In another terminal, see which record it is:
  go run ./cmd/exporter explain --kafka.broker=%[5]s --group=%[1]s

Or run the drill on the healthy group:
  echo 'not a number' | kcat -P -b %[5]s -t parcels
  go run ./cmd/exporter check --kafka.broker=%[5]s --watch=10s
  go run ./cmd/exporter explain --kafka.broker=%[5]s --group=shipping

Ctrl-C ends the demo. It leaves nothing behind.
`
