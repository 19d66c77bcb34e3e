package rabbitmq

import (
	"context"
	"fmt"
	"net/http"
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

// streams is what one poll knows of them.
type streams struct {
	// hasDelivered holds every stream, and whether any channel has had a message from it.
	hasDelivered map[snapshot.QueueID]bool
	// consumers are those over the stream protocol. It is nil until they have been read.
	consumers map[snapshot.QueueID][]snapshot.Holder
}

func streamsAmong(queues []snapshot.Queue) streams {
	s := streams{hasDelivered: map[snapshot.QueueID]bool{}}
	for i := range queues {
		if q := &queues[i]; q.Type == snapshot.Stream {
			s.hasDelivered[q.QueueID] = q.Counters != nil && q.Counters.Delivered > 0
		}
	}
	return s
}

type listedStreamConsumer struct {
	Queue             snapshot.QueueID
	Subscription      int    `json:"subscription_id"`
	Connection        object `json:"connection_details"`
	Consumed, Credits int64
	Lag               int64 `json:"offset_lag"`
}

// streamConsumers makes one request in a poll, for all streams. A broker without rabbitmq_stream_management shows none.
func (r *Reader) streamConsumers(ctx context.Context, id snapshot.QueueID) (_ []snapshot.Holder, ok bool) {
	if r.streams.consumers == nil {
		list, err := getList[listedStreamConsumer](ctx, r.api, "stream/consumers"+columns("queue subscription_id connection_details consumed credits offset_lag"))
		if err != nil && !hasStatus(err, http.StatusNotFound) {
			return nil, false
		}
		r.streams.consumers = map[snapshot.QueueID][]snapshot.Holder{}
		for _, c := range list {
			connection := fieldOrZero[string](c.Connection, "name")
			r.streams.consumers[c.Queue] = append(r.streams.consumers[c.Queue], snapshot.Holder{
				Channel: fmt.Sprintf("%s (%d)", connection, c.Subscription), Connection: connection, Host: fieldOrZero[string](c.Connection, "peer_host"),
				Offsets: &snapshot.StreamOffsets{Consumed: c.Consumed, Lag: c.Lag, Credits: c.Credits},
			})
		}
	}
	return slices.Clip(r.streams.consumers[id]), true
}
