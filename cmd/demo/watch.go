package main

import (
	"context"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/lab"
)

type stall struct {
	group       string
	offset, lag int64
}

// awaitStall scrapes the exporter until it reports a stall, so that the demo prints what was really found.
func awaitStall(ctx context.Context, page string) (stall, error) {
	for {
		select {
		case <-ctx.Done():
			return stall{}, ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
		metrics, err := lab.Scrape(ctx, page+"/metrics")
		if err != nil {
			return stall{}, err
		}
		for _, found := range metrics.Select("poisonwatch_kafka_stall_offset") {
			group := string(found.Metric["consumergroup"])
			lag := metrics.Sum("poisonwatch_kafka_lag_records", "consumergroup", group)
			return stall{group, int64(found.Value), int64(lag)}, nil
		}
	}
}
