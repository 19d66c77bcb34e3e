package watch_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"go.uber.org/goleak"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// It is not parallel, because it looks at the whole process.
func TestKafkaChurnLeavesNothingBehind(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, before) })
	w := watchKafka(t, lab.ThreeBrokers)
	// A stall would leave a gauge at 0 for minutes, so none may come of two polls that are slow.
	w.cfg.Overrides, w.cfg.StallAfter = allAlwaysOn, time.Hour
	w.topic("steady", 1)
	w.poll()
	w.poll()
	quiet := len(w.last)

	// churn returns how much the heap held while its groups existed.
	churn := func(round int) int64 {
		topic := fmt.Sprint("topic-", round)
		w.topic(topic, 50, lab.Integers(2)...)
		var offsets kadm.Offsets
		for partition := range int32(50) {
			offsets.AddOffset(topic, partition, 0, -1)
		}
		var groups []string
		for i := range 40 {
			groups = append(groups, fmt.Sprint("group-", round, "-", i))
			w.must(w.Admin(func(ctx context.Context, admin *kadm.Client) error {
				return admin.CommitAllOffsets(ctx, groups[i], offsets)
			}))
		}
		w.poll()
		w.poll()
		w.last = nil
		held := lab.LiveHeap()
		w.must(w.DeleteTopic(topic))
		w.must(w.Admin(func(ctx context.Context, admin *kadm.Client) error {
			_, err := admin.DeleteGroups(ctx, groups...)
			return err
		}))
		w.Down(int32(round % 3))
		w.poll()
		w.Heal(int32(round % 3))
		w.poll()
		w.poll()
		if len(w.last) != quiet {
			t.Fatalf("round %d left %d series, want %d", round, len(w.last), quiet)
		}
		return held - lab.LiveHeap()
	}
	churn(0)
	oneRound, warm := churn(1), lab.LiveHeap()
	const rounds = 8
	for round := range rounds {
		churn(round + 2)
	}
	// The broker and the staging client live here too, and keep a little of each round.
	if grown := lab.LiveHeap() - warm; grown > oneRound*rounds/4 {
		t.Errorf("the heap grew by %d bytes in %d rounds that hold %d each", grown, rounds, oneRound)
	}
}
