package queuewatch

import (
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestFull(t *testing.T) {
	byBytes := func(q *snapshot.Queue) { q.Arguments.MaxLengthBytes = new(int64(85)) }
	soft := func(q *snapshot.Queue) { q.Type, q.Policy.Overflow = snapshot.Quorum, new(topology.RejectPublish) }
	for name, c := range map[string]struct {
		options           []option
		messages, unacked int64
		full              bool
	}{
		"below":                  {[]option{maxLength(10)}, 9, 0, false},
		"at the limit":           {[]option{maxLength(10)}, 10, 0, true},
		"unacked do not count":   {[]option{maxLength(10)}, 12, 3, false},
		"a limit of 0":           {[]option{maxLength(0)}, 0, 0, true},
		"no room for one more":   {[]option{byBytes}, 10, 0, true},
		"room for one more":      {[]option{byBytes}, 9, 0, false},
		"a limit that is passed": {[]option{maxLength(10), soft}, 500, 0, false},
	} {
		cluster := newCluster()
		q := cluster.queue("work.dlq", c.options...)
		cluster.queue("work", to("work.dlq"))
		q.Depth.Messages, q.Depth.Unacked, *q.BodyBytes = c.messages, c.unacked, 8*c.messages
		if cluster.poll(0); cluster.verdicts[0].Error.Full != c.full {
			t.Errorf("%s: full is %v", name, !c.full)
		}
	}
}

func TestQuorumLimitWithRejectPublish(t *testing.T) {
	refusing := func(q *snapshot.Queue) { q.Type, q.Policy.Overflow = snapshot.Quorum, new(topology.RejectPublish) }
	atLeastOnce := func(q *snapshot.Queue) { q.Policy.DeadLetterStrategy = new("at-least-once") }
	for name, c := range map[string]struct {
		feeder  []option
		bounded bool
	}{
		"fed by publishing": {nil, true},
		"fed at least once": {[]option{to("work.dlq"), refusing, atLeastOnce}, true},
		"fed at most once":  {[]option{to("work.dlq"), refusing}, false},
		"fed by a classic queue, which ignores the strategy": {[]option{to("work.dlq"), atLeastOnce}, false},
	} {
		cluster := newCluster()
		cluster.queue("work.dlq", refusing, maxLength(5)).Depth.Messages = 6
		cluster.queue("work", c.feeder...)
		cluster.poll(0)
		if e := cluster.verdicts[0].Error; e.Bound.Holds() != c.bounded || e.Full != c.bounded {
			t.Errorf("%s: the bound is %q, and full is %v", name, e.Bound, e.Full)
		}
	}
}
