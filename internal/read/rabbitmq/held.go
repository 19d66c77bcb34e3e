package rabbitmq

import (
	"context"
	"errors"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Unacked reads how many messages a queue's clients hold. A classic queue tells that itself, and a quorum queue's figure is some seconds old.
func (r *Reader) Unacked(ctx context.Context, id snapshot.QueueID) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, r.cfg.Timeout)
	defer cancel()
	var totals struct {
		Unacked *int64 `json:"messages_unacknowledged"`
	}
	if err := r.api.get(ctx, queuePath(id.VHost, id.Name)+"?disable_stats=true&enable_queue_totals=true", &totals); err != nil {
		return 0, errors.New(plain(err))
	}
	if totals.Unacked == nil {
		return 0, errors.New("the management API has no figure")
	}
	return *totals.Unacked, nil
}

// Prefetches returns that of each consumer of a queue that acknowledges, with 0 for no limit. It returns none if they are not known.
func (r *Reader) Prefetches(ctx context.Context, id snapshot.QueueID) (prefetches []int64) {
	ctx, cancel := context.WithTimeout(ctx, r.cfg.Timeout)
	defer cancel()
	var queue struct {
		Consumers []consumerDetails `json:"consumer_details"`
	}
	_ = r.api.get(ctx, queuePath(id.VHost, id.Name)+columns("consumer_details"), &queue) // they are then not known
	for _, c := range queue.Consumers {
		if c.AckRequired {
			prefetches = append(prefetches, c.Prefetch)
		}
	}
	return prefetches
}
