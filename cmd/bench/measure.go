package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// rounds are measured after one more that warms up. Each is a commit by every group, one poll and one scrape.
const rounds = 8

type cost struct {
	usage
	requests int64
	series   int
}

// bench is a staged cluster. It lives in this process, and each exporter in its own.
type bench struct {
	kafka    *lab.Kafka
	estate   *lab.Estate
	interval time.Duration
	requests *lab.Requests
}

func stage(estate *lab.Estate, interval time.Duration) (*bench, error) {
	kafka, err := lab.StartKafka(lab.ThreeBrokers)
	if err != nil {
		return nil, err
	}
	if err := kafka.StageEstate(estate); err != nil {
		kafka.Close()
		return nil, err
	}
	return &bench{kafka, estate, interval, kafka.CountRequests()}, nil
}

func (b *bench) measure(ctx context.Context, e exporter, detail config.Detail) (cost, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute+4*rounds*b.interval)
	defer cancel()
	before := b.requests.ListOffsets.Load()
	process, err := e.start(ctx, setup{broker: b.kafka.Addr(), detail: detail, interval: b.interval})
	if err != nil {
		return cost{}, err
	}
	defer process.stop()
	if err := b.awaitPoll(ctx, e, before); err != nil {
		return cost{}, err
	}

	var warm, last cost
	for round := range rounds + 1 {
		if last, err = b.round(ctx, e, process.metricsURL, int64(90-round)); err != nil {
			return cost{}, err
		}
		if last.usage, err = usageOf(process.pid); err != nil {
			return cost{}, err
		}
		if round == 0 {
			warm = last
		}
	}
	last.cpuSeconds = (last.cpuSeconds - warm.cpuSeconds) / rounds
	return last, nil
}

// round moves every commit, as healthy groups do, and checks that the next scrape has the new lags.
func (b *bench) round(ctx context.Context, e exporter, url string, lag int64) (cost, error) {
	listings := b.requests.ListGroups.Load()
	b.estate.Lag = lag
	if err := b.kafka.CommitEstate(b.estate); err != nil {
		return cost{}, err
	}
	if b.requests.ListGroups.Load() != listings {
		return cost{}, errors.New("a poll began before the commits were done: the machine is too busy to measure")
	}
	requests := b.requests.All.Load()
	if err := b.awaitPoll(ctx, e, b.requests.ListOffsets.Load()); err != nil {
		return cost{}, err
	}
	metrics, err := lab.Scrape(ctx, url) // Go's client asks for gzip
	if err != nil {
		return cost{}, err
	}
	if got, want := metrics.Sum(e.topicLag), float64(int64(b.estate.Groups*lab.PartitionsPerGroup)*lag); got != want {
		return cost{}, fmt.Errorf("the lags add up to %.0f, not %.0f", got, want)
	}
	return cost{requests: b.requests.All.Load() - requests, series: len(metrics)}, nil
}

// awaitPoll waits for a background poll to read log offsets, and then to finish. Other exporters get time for their caches to expire.
func (b *bench) awaitPoll(ctx context.Context, e exporter, offsetReads int64) error {
	for e.background && b.requests.ListOffsets.Load() == offsetReads && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	if e.background {
		time.Sleep(b.interval / 10)
	} else {
		time.Sleep(2 * time.Second)
	}
	return ctx.Err()
}
