// Command bench measures what one poll and one scrape cost on a large cluster, beside KMinion if it is given.
// It runs on Linux, where it reads each exporter's CPU time and peak memory from /proc.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

func main() {
	kminion := flag.String("kminion", "", "path of a KMinion binary to measure beside poisonwatch")
	sizes := flag.String("sizes", "10000,100000", "group-partitions to stage")
	live := flag.Bool("live", true, "give each group a member")
	sick := flag.Bool("sick", false, "measure a cluster on which 10,000 partitions are stalled at once")
	deaths := flag.Bool("deaths", false, "measure how soon 100 groups that have died at once all page")
	broker := flag.Bool("broker", false, "measure what a real Kafka, which must be on the PATH, spends on each exporter")
	payloads := flag.Bool("payloads", false, "measure what sampling 500 busy topics costs the exporter and a real Kafka, which must be on the PATH")
	still := flag.Bool("still", false, "let no record and no commit arrive, so that every group waits")
	interval := flag.Duration("interval", 0, "time between two polls, for a busy machine; by default 5 s for 100,000 group-partitions")
	flag.Parse()
	benchmark := comparison{still: *still, interval: *interval}.run
	switch {
	case *sick:
		benchmark, *sizes = measureSick, "10000"
	case *deaths:
		benchmark, *sizes = measureDeaths, "2000"
	case *payloads:
		benchmark, *sizes = measurePayloads, "1000"
	case *broker:
		benchmark = measureBroker
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, benchmark, *kminion, strings.Split(*sizes, ","), *live)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// benchmark stages an estate, and writes a table of what the exporters cost on it. The first exporter is poisonwatch.
type benchmark func(ctx context.Context, table io.Writer, exporters []exporter, estate *lab.Estate) error

func run(ctx context.Context, measure benchmark, kminionPath string, sizes []string, live bool) error {
	dir, err := os.MkdirTemp("", "poisonwatch-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "poisonwatch")
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", binary, "./cmd/exporter")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as in a release
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the exporter: %w: %s", err, out)
	}
	exporters := []exporter{poisonwatch(binary)}
	if kminionPath != "" {
		if kminionPath, err = filepath.Abs(kminionPath); err != nil {
			return err
		}
		exporters = append(exporters, kminion(kminionPath))
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	for _, text := range sizes {
		size, err := strconv.Atoi(text)
		if err != nil || size < 1000 {
			return fmt.Errorf("-sizes: %q is not a number of 1000 or more", text)
		}
		fmt.Fprintf(os.Stderr, "Staging %d group-partitions\n", size)
		groups := size / lab.PartitionsPerGroup
		if err := measure(ctx, table, exporters, &lab.Estate{Groups: groups, Topics: groups / 10, Live: live}); err != nil {
			return err
		}
	}
	return nil
}

// comparison measures a poll and a scrape of groups with a standing lag.
type comparison struct {
	still    bool
	interval time.Duration
}

func (c comparison) run(ctx context.Context, table io.Writer, exporters []exporter, estate *lab.Estate) error {
	fmt.Fprintln(table, "group-partitions\tdetail\texporter\tCPU\tpeak memory\trequests\tfetches\tseries\tCPU ratio\tmemory ratio")
	size := estate.Groups * lab.PartitionsPerGroup
	estate.Lag = standingLag
	b, err := stage(estate, cmp.Or(c.interval, max(time.Second, time.Duration(size)*50*time.Microsecond)))
	if err != nil {
		return err
	}
	defer b.kafka.Close()
	b.still = c.still
	for _, detail := range []config.Detail{config.DetailPartition, config.DetailTopic} {
		measure := func(e exporter, flags ...string) (cost, error) {
			name := strings.Join(append([]string{e.name}, flags...), " ")
			fmt.Fprintf(os.Stderr, "Measuring %s at %s detail\n", name, detail)
			spent, err := b.measure(ctx, e, setup{detail: detail, flags: flags})
			if err != nil {
				return spent, fmt.Errorf("%s: %w", name, err)
			}
			fmt.Fprintf(table, "%d\t%s\t%s\t%.3f s\t%.0f MB\t%d\t%d\t%d\t", size, detail, name, spent.cpuSeconds, spent.peakBytes/1e6, spent.requests, spent.fetches, spent.series)
			return spent, nil
		}
		var theirs cost
		for _, e := range exporters[1:] {
			if theirs, err = measure(e); err != nil {
				return err
			}
			fmt.Fprintln(table, "\t")
		}
		variants := [][]string{nil}
		if detail == config.DetailTopic && !c.still {
			variants = append(variants, []string{"--kafka.exporter-metrics"})
		}
		for _, flags := range variants {
			ours, err := measure(exporters[0], flags...)
			if err != nil {
				return err
			}
			ratios := "\t"
			if theirs.cpuSeconds > 0 {
				ratios = fmt.Sprintf("%.2f\t%.2f", ours.cpuSeconds/theirs.cpuSeconds, ours.peakBytes/theirs.peakBytes)
			}
			fmt.Fprintln(table, ratios)
		}
	}
	return nil
}
