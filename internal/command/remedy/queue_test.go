package remedy

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// The broker answers 0 for a quorum queue that has taken 250 ms.
func TestOneZeroIsNotBelieved(t *testing.T) {
	type answer struct {
		depth int
		after time.Duration
	}
	const slow = 255 * time.Millisecond
	for name, answers := range map[string][]answer{
		"a slow leader":         {{0, slow}, {0, slow}, {0, slow}, {200, 0}},
		"one odd reading":       {{0, 0}, {200, 0}},
		"slow between two":      {{0, 0}, {0, slow}, {0, 0}, {200, 0}},
		"an empty queue":        {{0, 0}, {0, 0}},
		"a slow but full queue": {{200, time.Second}},
	} {
		synctest.Test(t, func(t *testing.T) {
			asked := 0
			got, err := believedState(time.Millisecond, func() (amqp.Queue, error) {
				asked++
				time.Sleep(answers[asked-1].after)
				return amqp.Queue{Messages: answers[asked-1].depth}, nil
			})
			if want := answers[len(answers)-1].depth; err != nil || got.Messages != want || asked != len(answers) {
				t.Errorf("%s: %d after %d answers, %v; want %d after %d", name, got.Messages, asked, err, want, len(answers))
			}
		})
	}
}

// holding is a management API by which consumers hold so many messages.
type holding int64

func (h holding) Unacked(context.Context, snapshot.QueueID) (int64, error) { return int64(h), nil }
func (holding) Prefetches(context.Context, snapshot.QueueID) []int64       { return nil }
func (holding) OtherProtocols(context.Context, string) ([]string, error)   { return nil, nil }

func TestRoomInALimitedTarget(t *testing.T) {
	set := func(n int64) topology.Setting[int64] {
		return topology.Setting[int64]{Value: n, Origin: topology.FromPolicy}
	}
	length := topology.Limits{MaxLength: set(200)}
	for name, c := range map[string]struct {
		limits    topology.Limits
		consumers int
		depth     func(second float64) float64
		// want is 0 for a refusal.
		want, afterSeconds int
	}{
		"empty":                      {length, 1, func(float64) float64 { return 0 }, 20, 0},
		"nearly at a quarter":        {length, 1, func(float64) float64 { return 47 }, 3, 0},
		"a standing backlog":         {length, 1, func(float64) float64 { return 90 }, 10, 5},
		"a slow consumer":            {length, 1, func(s float64) float64 { return 199.5 - s/2 }, 1, 199},
		"a hung consumer":            {length, 1, func(float64) float64 { return 100 }, 0, 90},
		"no consumer and no traffic": {length, 0, func(float64) float64 { return 95 }, 5, 1},
		"no consumer, but traffic":   {length, 0, func(s float64) float64 { return 3 * s }, 0, 1},
		"a limit in bytes":           {topology.Limits{MaxLengthBytes: set(40_000)}, 1, func(float64) float64 { return 8 }, 2, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			r := newRoom(Queue{Queue: &snapshot.Queue{}, Limits: c.limits}, holding(0), false, func() (amqp.Queue, error) {
				return amqp.Queue{Messages: int(c.depth(time.Since(start).Seconds())), Consumers: c.consumers}, nil
			}, nil)
			r.weigh(1000)
			got, err := r.await(t.Context())
			if waited := int(time.Since(start).Seconds()); got != c.want || isRefusal(err) != (c.want == 0) || waited != c.afterSeconds {
				t.Errorf("%s: room for %d after %d s, %v; want %d after %d s", name, got, waited, err, c.want, c.afterSeconds)
			}
		})
	}
}
