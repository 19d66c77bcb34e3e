// Command demo stages a poison record, a dead consumer, a failed connector, a slow sink and a dead-letter flood on an in-process Kafka, and runs the exporter against it.
package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/serve/app"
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
	refunds, err := stage(kafka)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "poisonwatch-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	page := "http://" + listener.Addr().String()
	fmt.Fprintf(out, intro, kafka.Addr(), stallAfter, page)

	cluster := config.DefaultKafka(kafka.Addr())
	cluster.StallAfter = stallAfter
	cfg := config.Config{PollInterval: time.Second, Kafka: []config.Kafka{cluster}, Links: config.Links{CommandPrefix: commandPrefix()}}
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))

	parts, running := errgroup.WithContext(ctx)
	parts.Go(func() error { return app.Serve(running, cfg, listener, logger) })
	parts.Go(func() error { return traffic(running, kafka) })
	parts.Go(func() error {
		if err := announce(running, page, out); err != nil {
			return err
		}
		refunds.Skip()
		if err := announceEnd(running, page, "refunds", out); err != nil {
			return err
		}
		saved := phrase.ShellCommand([]string{filepath.Join(scratch, "invoices.jsonl")})
		fmt.Fprintf(out, next, page, cfg.Links.CommandPrefix, kafka.Addr(), badInvoice, saved)
		if err := announceEnd(running, page, "accounting", out); err != nil {
			return err
		}
		return restartAccounting(kafka, out)
	})
	if err := parts.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// commandPrefix runs poisonwatch from the source that the demo was built from, in whatever folder it is pasted.
func commandPrefix() string {
	_, file, _, _ := runtime.Caller(0)
	if !filepath.IsAbs(file) { // built with -trimpath
		return "go run ./cmd/exporter"
	}
	return phrase.ShellCommand([]string{"go", "-C", filepath.Join(file, "../../.."), "run", "./cmd/exporter"})
}

const intro = `A throw-away Kafka is up at %s. On it:
  billing fails on one record of topic orders, and tries again for ever.
  refunds does too, but is mended in a moment, so that one incident has ended.
  accounting has died on one record of topic invoices.
  The Connect sink search has failed on one record of topic products.
  warehouse is a healthy sink that commits seldom, and shipping is simply healthy. Neither should page.
  Half of topic payments times out for 2 minutes, and floods into payments.DLT.

poisonwatch is watching, with --kafka.stall-after=%s. Its status page is at %s/

`

const next = `
Open %[1]s/ for the status page, %[1]s/watched, or %[1]s/metrics.

In another terminal, see the record that killed a consumer:
  %[2]s explain --kafka.broker=%[3]s --group=accounting

Get it past that record. This is a dry run. Add --execute, and the demo starts the consumer again:
  %[2]s skip --kafka.broker=%[3]s --group=accounting --topic=invoices --partition=0 --offset=%[4]d --save=%[5]s

See what a replay of the flood would do. Add --execute to send the records back:
  %[2]s replay --kafka.broker=%[3]s --topic=payments.DLT --rate=1000

Or run the drill on the healthy group:
  echo 'not a number' | kcat -P -b %[3]s -t parcels
  %[2]s check --kafka.broker=%[3]s --watch=10s
  %[2]s explain --kafka.broker=%[3]s --group=shipping

Ctrl-C ends the demo. It leaves nothing behind.
`
