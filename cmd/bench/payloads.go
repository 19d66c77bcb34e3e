package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

const (
	busyTopics = 500
	// That many in each poll fill a topic's sample before its next turn, so that more traffic would cost no more.
	recordsPerPoll = 10
	// Polls are measured after as many that let each topic have its first turn.
	payloadPolls    = 24
	payloadInterval = 2 * time.Second
)

// measurePayloads gives what a poll costs with and without the sampling of payloads, under the same traffic.
func measurePayloads(ctx context.Context, table io.Writer, exporters []exporter, _ *lab.Estate) error {
	kafka, err := lab.StartApacheKafka(lab.ApacheSetup{})
	if err != nil {
		return err
	}
	defer kafka.Close()
	topics, err := kafka.CreateTopics(busyTopics)
	if err != nil {
		return err
	}
	if err := kafka.WriteAndCommit("shop", topics, payloadPolls*recordsPerPoll); err != nil {
		return err
	}
	broker, err := brokerPID()
	if err != nil {
		return err
	}
	fmt.Fprintln(table, "sampling\texporter's CPU a poll\tpeak memory\tbroker's CPU a poll\tsent a poll")
	for _, sampling := range []string{"off", "on"} {
		fmt.Fprintf(os.Stderr, "Measuring with sampling %s\n", sampling)
		p, err := exporters[0].start(ctx, setup{broker: kafka.Addr(), detail: config.DetailPartition, interval: payloadInterval, flags: []string{"--kafka.sample-payloads=" + sampling}})
		if err != nil {
			return err
		}
		spent, err := spentInTraffic([]int{p.pid, broker}, func() error { return kafka.WriteAndCommit("shop", topics, recordsPerPoll) })
		p.stop()
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%.3f s\t%.0f MB\t%.3f s\t%.1f MB\n", sampling,
			spent[0].cpuSeconds/payloadPolls, spent[0].peakBytes/1e6, spent[1].cpuSeconds/payloadPolls, spent[0].readBytes/payloadPolls/1e6)
	}
	return nil
}

// spentInTraffic calls write once a poll, and returns what each process spent on the second half of the polls.
func spentInTraffic(pids []int, write func() error) ([]usage, error) {
	spent := make([]usage, len(pids))
	tick := time.Tick(payloadInterval)
	for range 2 {
		for range payloadPolls {
			if err := write(); err != nil {
				return nil, err
			}
			<-tick
		}
		for i, pid := range pids {
			now, err := usageOf(pid)
			if err != nil {
				return nil, err
			}
			spent[i] = now.since(spent[i])
		}
	}
	return spent, nil
}
