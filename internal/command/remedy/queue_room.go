package remedy

import (
	"context"
	"fmt"
	"math"
	"slices"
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
	api   Management
	force bool
	// waiting is called once, when the first wait for room has lasted a second.
	waiting func()

	share int64
	// heaviest is the heaviest message so far. AMQP does not tell a queue's bytes, so each of its messages counts as that heavy.
	heaviest int64
	// expected is the most that the queue can hold unless others publish to it. It is negative before the first look.
	expected int64
	// recent holds the sends that a quorum queue's statistics may not show yet. prefetches are its consumers', where known.
	recent     []send
	prefetches []int64
	// gaveUp is the answer from the moment that waiting has proved useless.
	gaveUp error
}

type send struct {
	at       time.Time
	messages int64
}

func newRoom(queue Queue, api Management, force bool, state func() (amqp.Queue, error), waiting func()) *room {
	r := &room{queue: queue, api: api, state: state, force: force, waiting: waiting, share: usualShare, heaviest: 1, expected: -1}
	if queue.Depth != nil && queue.Depth.Messages > 0 && queue.BodyBytes != nil {
		r.weigh(*queue.BodyBytes / queue.Depth.Messages)
	}
	return r
}

func (q Queue) hasLengthLimit() bool { return q.Type != snapshot.Stream && q.Limits.Capped() }

func (r *room) weigh(bytes int64) { r.heaviest = max(r.heaviest, bytes) }

func (r *room) took(messages int) {
	if r.expected += int64(messages); r.queue.Type == snapshot.Quorum && r.queue.hasLengthLimit() {
		r.recent = append(r.recent, send{time.Now(), int64(messages)})
	}
}

// held is the most that consumers may hold. The limit does not count those messages until they come back, and then it drops the excess.
func (r *room) held(ctx context.Context, state amqp.Queue) (int64, error) {
	if state.Consumers == 0 {
		return 0, nil
	}
	held, err := r.api.Unacked(ctx, r.queue.QueueID)
	if err != nil {
		return 0, &refusal{reason: "its target has a length limit, and what the consumers hold could not be read: " + err.Error()}
	}
	if r.recent = slices.DeleteFunc(r.recent, func(s send) bool { return time.Since(s.at) > snapshot.StatisticsSkew }); len(r.recent) == 0 {
		return held, nil
	}
	var unseen, most int64
	for _, s := range r.recent {
		unseen += s.messages
	}
	held += max(0, unseen-int64(state.Messages))
	if len(r.prefetches) != state.Consumers {
		r.prefetches = r.api.Prefetches(ctx, r.queue.QueueID)
	}
	if len(r.prefetches) != state.Consumers || slices.Contains(r.prefetches, 0) {
		return held, nil
	}
	for _, prefetch := range r.prefetches {
		most += prefetch
	}
	return min(held, most), nil
}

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
		held, err := r.held(ctx, state)
		if err != nil {
			return 0, err
		}
		ready, unattended, expected, wait := int64(state.Messages)+held, state.Consumers == 0, r.expected, roomPoll
		if time.Since(start) > time.Second {
			wait *= 10 // each look also costs the management API a request
		}
		if r.expected = ready; ready < lowest {
			headway, lowest = time.Now(), ready
		}
		if unattended || time.Since(start) > backlogWait {
			r.share = min(r.share, backlogShare)
		}
		switch free := max(1, r.limit()/r.share) - ready; {
		case unattended && expected < 0:
			wait = trafficWait
		case unattended && ready > expected && !r.force:
			r.gaveUp = &refusal{reason: "its target has a length limit, live traffic and no consumer, so it will overflow. Start the consumer, or use --force"}
		case free > 0:
			return int(min(free, max(1, r.limit()/stepShare), maxInHand)), nil
		case time.Since(headway) > patience, unattended && time.Since(headway) > backlogWait:
			r.gaveUp = &refusal{reason: fmt.Sprintf("its target stays at half of its length limit of %d or more, so run the command again once it holds fewer", r.limit())}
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
