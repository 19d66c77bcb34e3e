package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

const (
	// rounds are measured after one more that warms up. Each is new records, a commit by every group, one poll and one scrape.
	rounds = 8
	// Each partition gets recordsARound, and each group stays standingLag behind in it.
	recordsARound = 10
	standingLag   = 40
)

var errTooBusy = errors.New("the rounds did not keep up with the polls: use a quieter machine, or a longer -interval")

type cost struct {
	usage
	requests int64 // besides fetches
	fetches  int64
	series   int
	polls    int // since its start
}

// bench is a staged cluster. It lives in this process, and each exporter in its own.
type bench struct {
	kafka    *lab.Kafka
	estate   *lab.Estate
	interval time.Duration
	requests *lab.Requests
	still    bool // nothing is written or committed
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
	return &bench{kafka: kafka, estate: estate, interval: interval, requests: kafka.CountRequests()}, nil
}

func (b *bench) measure(ctx context.Context, e exporter, s setup) (cost, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute+4*rounds*b.interval)
	defer cancel()
	before := b.requests.ListOffsets.Load()
	s.broker, s.interval = b.kafka.Addr(), b.interval
	process, err := e.start(ctx, s)
	if err != nil {
		return cost{}, err
	}
	defer process.stop()
	if err := b.awaitPoll(ctx, e, before); err != nil {
		return cost{}, err
	}

	var warm, last cost
	for round := range rounds + 1 {
		if last, err = b.round(ctx, e, process.metricsURL); err != nil {
			return cost{}, err
		}
		if e.background && last.polls != round+2 {
			return cost{}, errTooBusy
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

// round moves every log's end and every commit, as on a busy cluster, and checks the lags in the next scrape.
func (b *bench) round(ctx context.Context, e exporter, url string) (cost, error) {
	listings := b.requests.ListGroups.Load()
	if !b.still {
		if err := b.kafka.AdvanceEstate(b.estate, recordsARound); err != nil {
			return cost{}, err
		}
	}
	if b.requests.ListGroups.Load() != listings {
		return cost{}, errTooBusy
	}
	requests, fetches := b.requests.All.Load(), b.requests.Fetch.Load()
	if err := b.awaitPoll(ctx, e, b.requests.ListOffsets.Load()); err != nil {
		return cost{}, err
	}
	metrics, err := lab.Scrape(ctx, url) // Go's client asks for gzip
	if err != nil {
		return cost{}, err
	}
	if got, want := metrics.Sum(e.topicLag), float64(b.estate.Groups*lab.PartitionsPerGroup*standingLag); got != want {
		return cost{}, fmt.Errorf("the lags add up to %.0f, not %.0f", got, want)
	}
	fetches = b.requests.Fetch.Load() - fetches
	return cost{requests: b.requests.All.Load() - requests - fetches, fetches: fetches, series: len(metrics), polls: int(metrics.Sum("poisonwatch_source_polls_total"))}, nil
}

// awaitPoll waits for a background poll to read log offsets, and then to finish. Other exporters get time for their caches to expire.
func (b *bench) awaitPoll(ctx context.Context, e exporter, offsetReads int64) error {
	for e.background && b.requests.ListOffsets.Load() == offsetReads && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	if e.background {
		time.Sleep(b.interval / 5)
	} else {
		time.Sleep(2 * time.Second)
	}
	return ctx.Err()
}
