package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// The sick cluster runs ten times faster than the defaults. Budgets are for each poll, so the count of polls is as in life.
const (
	sickInterval   = 1500 * time.Millisecond
	sickStallAfter = 12 * time.Second
)

// measureSick stalls every group on a bad record in partitions of its own, so that no two searches are the same.
func measureSick(ctx context.Context, table io.Writer, exporters []exporter, estate *lab.Estate) error {
	stalls := estate.Groups * lab.PartitionsPerGroup
	estate.Topics, estate.Lag, estate.Poisoned = 2*estate.Groups, 6, true
	b, err := stage(estate, sickInterval)
	if err != nil {
		return err
	}
	defer b.kafka.Close()
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	p, err := exporters[0].start(ctx, setup{
		broker: b.kafka.Addr(), detail: config.DetailPartition, interval: sickInterval, flags: []string{"--kafka.stall-after=" + sickStallAfter.String()},
	})
	if err != nil {
		return err
	}
	defer p.stop()

	fmt.Fprintln(table, "until all are\tpolls\tCPU a poll and scrape\tpeak memory\tfetches\tbytes read\tlongest poll")
	var polls, longestPoll float64
	for _, goal := range []struct{ name, metric string }{
		{"reported", "poisonwatch_kafka_partition_stalled"},
		{"searched", "poisonwatch_kafka_stall_culprit_offset"},
	} {
		err := p.scrapeWhen(ctx, sickInterval, func(m lab.Metrics) bool {
			polls, longestPoll = m.Sum("poisonwatch_source_polls_total"), max(longestPoll, m.Sum("poisonwatch_source_poll_duration_seconds"))
			return len(m.Select(goal.metric)) == stalls
		})
		if err != nil {
			return fmt.Errorf("not all stalls were %s: %w", goal.name, err)
		}
		used, err := usageOf(p.pid)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%.0f\t%.3f s\t%.0f MB\t%d\t%.0f MB\t%.2f s\n",
			goal.name, polls, used.cpuSeconds/polls, used.peakBytes/1e6, b.requests.Fetch.Load(), used.readBytes/1e6, longestPoll)
	}
	return nil
}
