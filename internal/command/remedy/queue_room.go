package remedy

import (
	"context"
	"fmt"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// A target with a length limit is filled to a quarter of it, a tenth at a time. The rest is for live traffic and other runs.
	usualShare, stepShare = 4, 10
	// A target that stays above a quarter for backlogWait is filled to a half.
	backlogShare = 2
	backlogWait  = 5 * time.Second
	// trafficWait is how long a target with no consumer is watched for live traffic.
	trafficWait = time.Second
	roomPoll    = 20 * time.Millisecond
)

// room keeps one target well below its length limit, at which it would drop or refuse messages, live ones too.
type room struct {
	queue Queue
	state func() (amqp.Queue, error)
	force bool
	// waiting is called once, when the first wait for room has lasted a second.
	waiting func()

	share int64
	// heaviest is the heaviest message so far. AMQP does not tell a queue's bytes, so each of its messages counts as that heavy.
	heaviest int64
	// expected is the most that the queue can hold unless others publish to it. It is negative before the first look.
	expected int64
	// gaveUp is the answer from the moment that waiting has proved useless.
	gaveUp error
}

func newRoom(queue Queue, force bool, state func() (amqp.Queue, error), waiting func()) *room {
	r := &room{queue: queue, state: state, force: force, waiting: waiting, share: usualShare, heaviest: 1, expected: -1}
	if queue.Depth != nil && queue.Depth.Messages > 0 && queue.BodyBytes != nil {
		r.weigh(*queue.BodyBytes / queue.Depth.Messages)
	}
	return r
}

func (q Queue) hasLengthLimit() bool { return q.Type != snapshot.Stream && q.Limits.Capped() }

func (r *room) weigh(bytes int64) { r.heaviest = max(r.heaviest, bytes) }

func (r *room) took(messages int) { r.expected += int64(messages) }

// limit is the queue's limits as a number of messages.
func (r *room) limit() int64 {
	limit := int64(math.MaxInt32)
	if length := r.queue.Limits.MaxLength; length.IsSet() {
		limit = min(limit, length.Value)
	}
	if bytes := r.queue.Limits.MaxLengthBytes; bytes.IsSet() {
		limit = min(limit, bytes.Value/r.heaviest)
	}
	return limit
}

// await returns how many messages may be sent now, which is at least 1. It waits for as long as a consumer makes headway.
func (r *room) await(ctx context.Context) (int, error) {
	if !r.queue.hasLengthLimit() {
		return maxInHand, nil
	}
	start, headway, lowest := time.Now(), time.Now(), int64(math.MaxInt64)
	for r.gaveUp == nil {
		state, err := r.state()
		if err != nil {
			return 0, err
		}
		ready, unattended, expected, wait := int64(state.Messages), state.Consumers == 0, r.expected, roomPoll
		if r.expected = ready; ready < lowest {
			headway, lowest = time.Now(), ready
		}
		if unattended || time.Since(start) > backlogWait {
			r.share = backlogShare
		}
		switch free := max(1, r.limit()/r.share) - ready; {
		case unattended && expected < 0:
			wait = trafficWait
		case unattended && ready > expected && !r.force:
			r.gaveUp = &refusal{reason: "its target has a length limit, live traffic and no consumer, so it will overflow. Start the consumer, or use --force"}
		case free > 0:
			return int(min(free, max(1, r.limit()/stepShare), maxInHand)), nil
		case time.Since(headway) > patience, unattended && time.Since(headway) > backlogWait:
			r.gaveUp = &refusal{reason: fmt.Sprintf("its target stays at half of its length limit of %d or more, so run the command again once the consumer has caught up", r.limit())}
		case time.Since(start) > time.Second && r.waiting != nil:
			r.waiting()
			r.waiting = nil
		}
		if pause(ctx, wait) != nil {
			return 0, &refusal{reason: "the run was interrupted while it waited for room"}
		}
	}
	return 0, r.gaveUp
}
