package errorqueue

import (
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestDeliveryLimit(t *testing.T) {
	v3, v4, unlimited, five := snapshot.Version{Major: 3, Minor: 13}, snapshot.Version{Major: 4}, new(int64(-1)), new(int64(5))
	for name, c := range map[string]struct {
		broker      snapshot.Version
		arg, policy *int64
		want        Setting[int64]
	}{
		"no default before 4.0":    {v3, nil, nil, Setting[int64]{}},
		"-1 is a limit before 4.0": {v3, unlimited, nil, Setting[int64]{-1, FromArgument}},
		"default":                  {v4, nil, nil, Setting[int64]{20, FromDefault}},
		"unlimited":                {v4, nil, unlimited, Setting[int64]{}},
		"a number beats unlimited": {v4, unlimited, five, Setting[int64]{5, FromPolicy}},
	} {
		if got := deliveryLimit(c.arg, c.policy, c.broker); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestFull(t *testing.T) {
	byBytes := func(q *snapshot.Queue) { q.Arguments.MaxLengthBytes = new(int64(85)) }
	soft := func(q *snapshot.Queue) { q.Type, q.Policy.Overflow = snapshot.Quorum, new(RejectPublish) }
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
		q.Depth.Messages, q.Depth.Unacked, *q.BodyBytes = c.messages, c.unacked, 8*c.messages
		if cluster.poll(0); cluster.verdicts[0].Error.Full != c.full {
			t.Errorf("%s: full is %v", name, !c.full)
		}
	}
}
