package rabbitmq

import (
	"context"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

type listedConsumer struct {
	Queue       snapshot.QueueID
	AckRequired bool `json:"ack_required"`
}

// addAcknowledgedStreams finds out which streams have a consumer that acknowledges. One that uses the stream
// protocol never does, and moves no counter, so it must not be blamed for what an earlier consumer left unacknowledged.
func (r *Reader) addAcknowledgedStreams(ctx context.Context, queues []snapshot.Queue) {
	mayBeStuck := func(q snapshot.Queue) bool {
		return q.Type == snapshot.Stream && q.Counters != nil && q.Depth.Consumers > 0 && q.Counters.Delivered > q.Counters.Settled
	}
	if !slices.ContainsFunc(queues, mayBeStuck) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, r.listTimeout)
	defer cancel()
	c := &r.topology
	consumers, err := getList[listedConsumer](ctx, r.api, "consumers"+columns("queue ack_required"))
	if err != nil {
		problem := r.diagnose("the consumers of streams", err)
		problem.Optional = true
		c.problems = append(c.problems, problem)
		return
	}
	c.AcknowledgedStreams = map[snapshot.QueueID]bool{}
	for _, consumer := range consumers {
		if consumer.AckRequired {
			c.AcknowledgedStreams[consumer.Queue] = true
		}
	}
}
