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

// onSickCluster stalls every group on a bad record in partitions of its own, so that no two searches are the same, and then measures.
func onSickCluster(ctx context.Context, poisonwatch exporter, estate *lab.Estate, measure func(context.Context, *bench, process) error) error {
	estate.Topics, estate.Lag = 2*estate.Groups, 6
	b, err := stage(estate, sickInterval)
	if err != nil {
		return err
	}
	defer b.kafka.Close()
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	p, err := poisonwatch.start(ctx, setup{
		broker: b.kafka.Addr(), detail: config.DetailPartition, interval: sickInterval, flags: []string{"--kafka.stall-after=" + sickStallAfter.String()},
	})
	if err != nil {
		return err
	}
	defer p.stop()
	return measure(ctx, b, p)
}

// measureDeaths counts the polls until every group has the verdict that its consumer died, which takes a culprit in each.
// All of a group's partitions wait alike, and one of them holds it.
func measureDeaths(ctx context.Context, table io.Writer, exporters []exporter, estate *lab.Estate) error {
	// A page is due in five minutes, of which the rule's minute and a scrape take five polls.
	const pollsToPage = 15
	estate.Live, estate.PoisonOneIn = false, lab.PartitionsPerGroup
	return onSickCluster(ctx, exporters[0], estate, func(ctx context.Context, _ *bench, p process) error {
		var polls float64
		err := p.scrapeWhen(ctx, sickInterval/3, func(m lab.Metrics) bool {
			down := map[string]bool{}
			for _, stall := range m.Select("poisonwatch_kafka_stall_info", "cause", "down") {
				down[string(stall.Metric["consumergroup"])] = true
			}
			polls = m.Sum("poisonwatch_source_polls_total")
			return len(down) == estate.Groups
		})
		if err != nil {
			return fmt.Errorf("not all groups were found dead: %w", err)
		}
		fmt.Fprintf(table, "dead groups\tpolls until all are down\n%d\t%.0f\n", estate.Groups, polls)
		if polls > pollsToPage {
			return fmt.Errorf("%.0f polls are too many for a page within 5 minutes", polls)
		}
		return nil
	})
}

func measureSick(ctx context.Context, table io.Writer, exporters []exporter, estate *lab.Estate) error {
	estate.PoisonOneIn = 1
	return onSickCluster(ctx, exporters[0], estate, func(ctx context.Context, b *bench, p process) error {
		return measureStalls(ctx, table, b, p, estate.Groups*lab.PartitionsPerGroup)
	})
}

func measureStalls(ctx context.Context, table io.Writer, b *bench, p process, stalls int) error {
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
