package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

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
	topics := make([]string, busyTopics)
	for i := range topics {
		topics[i] = fmt.Sprint("orders-", i)
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(kafka.Addr()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return err
	}
	defer client.Close()
	created, err := kadm.NewClient(client).CreateTopics(ctx, 1, 1, nil, topics...)
	if err = errors.Join(err, created.Error()); err != nil {
		return err
	}
	if err := writeAndCommit(ctx, client, topics, payloadPolls*recordsPerPoll); err != nil {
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
		spent, err := spentInTraffic([]int{p.pid, broker}, func() error { return writeAndCommit(ctx, client, topics, recordsPerPoll) })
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

// writeAndCommit gives each topic some orders of about a kilobyte, and commits past them as a healthy group would.
func writeAndCommit(ctx context.Context, client *kgo.Client, topics []string, n int) error {
	const line = `{"sku":"item-%d","name":"A thing that somebody has ordered","count":%d,"price":12.5,"gift":false}`
	var commits kadm.Offsets
	var records []*kgo.Record
	for i := range n {
		order := fmt.Appendf(nil, `{"id":%d,"customer":"c-%d","currency":"EUR","lines":[`+line, i, i, i, i)
		for len(order) < 900 {
			order = fmt.Appendf(order, ","+line, len(order), i)
		}
		order = append(order, "]}"...)
		for _, topic := range topics {
			records = append(records, &kgo.Record{Topic: topic, Value: order})
		}
	}
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	for _, last := range records[len(records)-len(topics):] {
		commits.AddOffset(last.Topic, 0, last.Offset+1, -1)
	}
	return kadm.NewClient(client).CommitAllOffsets(ctx, "shop", commits)
}
