package watch_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// wantStallsToOutlast stalls some groups, and polls without a break through a disturbance.
// A poll may be incomplete, but none may look healthy, and no stall's clock may start again.
func (w *kafkaWatch) wantStallsToOutlast(groups []string, disturb func() error) {
	w.Helper()
	w.cfg.Overrides = allAlwaysOn
	topic := groups[0]
	w.create(1, topic)
	w.must(w.Produce(topic, 0, lab.Integers(60)...))
	for _, group := range groups {
		w.must(w.Commit(group, topic, 0, 5))
	}
	const since = "kafka_stall_since_timestamp_seconds"
	allStalled := func() bool {
		w.poll()
		return len(w.series(since)) == len(groups) && w.last.Sum("poisonwatch_kafka_groups_complete") == 1
	}
	lab.Await(w, "the stalls", allStalled)
	before := fmt.Sprint(w.series(since))

	done := make(chan error, 1)
	go func() { done <- disturb() }()
	polls, incomplete := 0, 0
	for over := false; !allStalled() || !over; polls++ {
		if w.last.Sum("poisonwatch_source_complete") == 0 {
			incomplete++
		} else if got := len(w.series(since)); got != len(groups) {
			w.Fatalf("poll %d is complete with %d of %d stalls\n%s", polls, got, len(groups), &w.logged)
		}
		select {
		case err := <-done:
			w.must(err)
			over = true
		case <-time.After(20 * time.Millisecond):
		}
	}
	if after := fmt.Sprint(w.series(since)); after != before {
		w.Errorf("the clocks moved from\n%s\nto\n%s", before, after)
	}
	w.Logf("%d polls, of which %d were incomplete", polls, incomplete)
}

// coordinator returns -1 while a group has none.
func coordinator(t *testing.T, admin *kadm.Client, group string) int32 {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if found := admin.FindGroupCoordinators(ctx, group)[group]; found.Err == nil && found.Name == group {
		return found.NodeID
	}
	return -1
}

func TestRealKafkaThreeNodes(t *testing.T) {
	t.Parallel()
	apache := lab.NewApacheKafka(t, lab.ApacheSetup{Nodes: 3, Properties: []string{"broker.session.timeout.ms=6000", "broker.heartbeat.interval.ms=500"}})

	t.Run("kafka_exporter's series", func(t *testing.T) { testExporterMetrics(t, apache) })

	t.Run("a broker stops and starts", func(t *testing.T) {
		var groups []string
		for i := range 10 {
			groups = append(groups, fmt.Sprint("rolling-", i))
		}
		watchApache(t, apache, "rolling").wantStallsToOutlast(groups, func() error { apache.Stop(1); return apache.Start(1) })
	})

	t.Run("a coordinator freezes and thaws", func(t *testing.T) {
		w := watchApache(t, apache, "frozen")
		w.create(1, "frozen")
		w.must(w.Produce("frozen", 0, lab.Integers(60)...))
		w.must(w.Commit("frozen", "frozen", 0, 5))
		w.pollFor(5, "kafka_committed_offset")
		frozen := int32(-1)
		admin := kadm.NewClient(w.client())
		lab.Await(t, "the coordinator", func() bool { frozen = coordinator(t, admin, "frozen"); return frozen >= 0 })

		apache.Pause(frozen)
		others := slices.Delete(apache.Addrs(), int(frozen), int(frozen)+1)
		lab.Await(t, "a commit at its successor", func() bool {
			admin, err := kadm.NewOptClient(kgo.SeedBrokers(others...))
			w.must(err)
			defer admin.Close()
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			var offsets kadm.Offsets
			offsets.AddOffset("frozen", 0, 50, -1)
			return admin.CommitAllOffsets(ctx, "frozen", offsets) == nil
		})
		w.pollFor(50, "kafka_committed_offset")

		// A new exporter that knows only the frozen broker has its first request waiting there at the thaw.
		fresh := watchApache(t, apache, "frozen")
		fresh.cfg.Brokers = apache.Addrs()[frozen : frozen+1]
		time.AfterFunc(200*time.Millisecond, func() { apache.Resume(frozen) })
		for range 30 {
			for _, w := range []*kafkaWatch{fresh, w} {
				w.poll()
				if got := w.series("kafka_committed_offset"); len(got) > 0 && got[0].Value != 50 {
					t.Fatalf("the old commit was believed: %v\n%s", got, &w.logged)
				}
			}
		}
		w.pollFor(1, "source_complete")
		w.wantAbsent("kafka_rewinds_total")
	})

	t.Run("two of three die", func(t *testing.T) {
		w := watchApache(t, apache, "healthy")
		w.create(3, "healthy")
		for partition := range int32(3) {
			w.must(w.Produce("healthy", partition, lab.Integers(9)...))
		}
		w.commitEverywhere("healthy", "healthy", 3, 5)
		reader := w.reader()
		lab.Await(t, "a whole cluster", func() bool {
			snap := reader.Read(t.Context())
			return snap.Complete() && !snap.Groups[0].CannotCommit
		})
		survivor := int32(-1)
		admin := kadm.NewClient(w.client())
		lab.Await(t, "the coordinator", func() bool { survivor = coordinator(t, admin, "healthy"); return survivor >= 0 })
		apache.Kill((survivor + 1) % 3)
		apache.Kill((survivor + 2) % 3)

		if snap := reader.Read(t.Context()); len(snap.Groups) != 1 || !snap.Groups[0].CannotCommit {
			t.Errorf("got %+v, want a group that cannot commit", snap.Groups)
		}
		w.cfg.Overrides = allAlwaysOn
		w.settle()
		w.want(1, "source_up")
		w.want(0, "source_complete")
		w.wantAbsent("kafka_partition_stalled")
		w.wantLogged("are in sync for consumers to commit", 1)
	})
}
