// Command bench measures what one poll and one scrape cost on a large cluster, beside KMinion if it is given.
// It runs on Linux, where it reads each exporter's CPU time and peak memory from /proc.
package main

import (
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
	flag.Parse()
	benchmark := compare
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
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "./cmd/exporter").CombinedOutput(); err != nil {
		return fmt.Errorf("build the exporter: %w: %s", err, out)
	}
	exporters := []exporter{poisonwatch(binary)}
	if kminionPath != "" {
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

// compare measures a poll and a scrape of healthy groups.
func compare(ctx context.Context, table io.Writer, exporters []exporter, estate *lab.Estate) error {
	fmt.Fprintln(table, "group-partitions\tdetail\texporter\tCPU\tpeak memory\trequests\tseries")
	size := estate.Groups * lab.PartitionsPerGroup
	b, err := stage(estate, max(time.Second, time.Duration(size)*50*time.Microsecond))
	if err != nil {
		return err
	}
	defer b.kafka.Close()
	for _, detail := range []config.Detail{config.DetailPartition, config.DetailTopic} {
		var costs []cost
		for _, e := range exporters {
			fmt.Fprintf(os.Stderr, "Measuring %s at %s detail\n", e.name, detail)
			c, err := b.measure(ctx, e, detail)
			if err != nil {
				return fmt.Errorf("%s: %w", e.name, err)
			}
			costs = append(costs, c)
			fmt.Fprintf(table, "%d\t%s\t%s\t%.3f s\t%.0f MB\t%d\t%d\n", size, detail, e.name, c.cpuSeconds, c.peakBytes/1e6, c.requests, c.series)
		}
		if len(costs) == 2 {
			fmt.Fprintf(table, "%d\t%s\tratio\t%.2f\t%.2f\t\t\n", size, detail, costs[0].cpuSeconds/costs[1].cpuSeconds, costs[0].peakBytes/costs[1].peakBytes)
		}
	}
	return nil
}
