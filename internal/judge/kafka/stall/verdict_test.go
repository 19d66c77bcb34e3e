package stall

import (
	"testing"
	"time"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestEvidence(t *testing.T) {
	w := impatient()
	w.poll()
	first := w.now
	p := w.polls(20)
	if lag, _ := p.Lag(); p.Offset != 5 || lag != 6 || p.Stall.Owner.ID != "first" {
		t.Errorf("got %+v, owner %+v", p, p.Stall.Owner)
	}
	if !p.Stall.Since.Equal(first) || p.Stall.Waited != 20*interval || !p.Stall.RecordTime.Equal(time.Unix(1005, 0)) {
		t.Errorf("got %+v", p.Stall)
	}
	if w.probes != 1 {
		t.Errorf("%d probes: the answer should be remembered", w.probes)
	}
}

func TestNoProbeBeforeHalfTheThreshold(t *testing.T) {
	w := impatient()
	if w.polls(4); w.probes != 0 {
		t.Errorf("%d probes", w.probes)
	}
}

func TestWaitingFromTheSecondPoll(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world)
		want   bool
	}{
		"live":            {all(), true},
		"idle":            {leave, true},
		"never committed": {commit(noCommit), true},
		"caught up":       {commit(11), false},
		"tolerated":       {func(w *world) { w.rule.ToleratedLag = 6 }, false},
		"unsubscribed":    {unsubscribe, false},
	} {
		w := impatient()
		c.change(w)
		if first, second := w.poll(), w.poll(); first.Waiting || second.Waiting != c.want {
			t.Errorf("%s: waiting %v, then %v", name, first.Waiting, second.Waiting)
		}
	}
	w := impatient()
	log("rrrm", 3)(w)
	if w.polls(6).Waiting {
		t.Error("still waiting after the probe found only a marker")
	}
}

func TestCompleteNeedsTwoWholePolls(t *testing.T) {
	w := impatient()
	for i, s := range []struct {
		do   func(*world)
		want bool
	}{{all(), false}, {all(), true}, {loseLeader, false}, {heal, false}, {all(), true}} {
		s.do(w)
		if w.poll(); w.last.Complete != s.want {
			t.Errorf("poll %d: complete is %v", i, w.last.Complete)
		}
	}
}

func TestRetentionLoss(t *testing.T) {
	w := impatient()
	w.polls(2)
	w.start = 9
	if p := w.polls(2); p.Lost != 4 || p.Offset != 9 || !w.last.Groups[0].Topics[0].LossAt.Equal(w.now) {
		t.Errorf("got %+v in %+v", p, w.last.Groups[0].Topics[0])
	}

	// A Streams application deletes what it has committed, so the start is ahead of any commit read before it.
	w = impatient()
	for range 5 {
		w.write("rrr")
		w.commit, w.start = max(w.start, 5), max(w.start, 5)+3
		if p := w.poll(); p.Lost != 0 || !w.last.Groups[0].Topics[0].LossAt.IsZero() {
			t.Fatalf("a loss in %+v", p)
		}
	}
}

func TestOpenTransactionIsItsOwnSignal(t *testing.T) {
	w := impatient()
	w.openFrom = 5
	if w.poll(); len(w.last.Transactions) != 0 {
		t.Errorf("one reading proves nothing: %+v", w.last.Transactions)
	}
	if w.polls(3); len(w.last.Transactions) != 1 || w.last.Transactions[0].Held != 6 || w.last.Transactions[0].Open != 3*interval {
		t.Errorf("got %+v", w.last.Transactions)
	}
	w.openFrom = 8
	if w.poll(); len(w.last.Transactions) != 0 {
		t.Errorf("a later transaction is a new one: %+v", w.last.Transactions)
	}
}

func TestAuditSuspects(t *testing.T) {
	for name, c := range map[string]struct {
		before, during func(*world)
		want           bool
	}{
		"still for the whole watch": {all(), all(), true},
		"markers":                   {log("rrrmaam", 3), all(), false},
		"moved meanwhile":           {all(), commit(6), false},
		"a record that came later":  {commit(11), write("r"), false},
		"idle":                      {leave, all(), false},
	} {
		w := impatient()
		w.audit = true
		c.before(w)
		w.poll()
		c.during(w)
		if p := w.polls(3); (p.Stall != nil) != c.want || p.Stalled() {
			t.Errorf("%s: got %+v", name, p.Stall)
		}
	}
}

func TestDeletedThingsAreForgotten(t *testing.T) {
	w := impatient()
	w.polls(10)
	w.groupGone, w.topicGone = true, true
	if w.polls(2); len(w.history.groups)+len(w.history.logs) != 0 {
		t.Errorf("kept %v and %v", w.history.groups, w.history.logs)
	}
}

var disturbances = []func(*world){
	all(), all(), all(), join, leave, restart, unsubscribe, resubscribe, loseLeader, loseGroups, heal, heal, noProbe,
	write("aam"), func(w *world) { w.start = (w.start + int64(len(w.log))) / 2 }, func(w *world) { w.topicID++ },
}

func TestAnAdvancingOffsetIsNeverStalled(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := impatient()
		w.rule.AlwaysOn = rapid.Bool().Draw(t, "always on")
		for range 30 {
			w.write("rrr")
			w.commit++
			for range rapid.IntRange(1, 8).Draw(t, "polls at this offset") {
				rapid.SampledFrom(disturbances).Draw(t, "disturbance")(w)
				p := w.poll()
				if lag, _ := p.Lag(); p.Stalled() || lag < 0 || p.Lost < 0 {
					t.Fatalf("got %+v, %+v", p, p.Stall)
				}
			}
		}
	})
}

func TestAPageStaysWhileTheOffsetStands(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := impatient()
		w.polls(9)
		for range 100 {
			rapid.SampledFrom([]func(*world){all(), join, leave, restart, loseLeader, loseGroups, heal, write("r")}).Draw(t, "disturbance")(w)
			if p := w.poll(); p.LogRead && (!p.Stalled() || p.Stall.Cause == NoConsumer) {
				t.Fatalf("got %+v, %+v", p, p.Stall)
			}
		}
	})
}

func TestAHealthyPositionStaysTiny(t *testing.T) {
	w := standing()
	brisk(w)
	w.write("rrr")
	w.commit++
	w.poll()
	p := w.history.groups["billing"].topics[0].positions[0]
	if size := unsafe.Sizeof(p); size > 32 || p.still != nil || len(w.history.GroupsToSample()) > 0 || w.probes+w.searches > 0 {
		t.Errorf("%d bytes, %+v, %d probes, %d searches", size, p, w.probes, w.searches)
	}
}

func TestPatienceIsReported(t *testing.T) {
	w := standing()
	if w.poll(); w.topic().Patience != 16*time.Minute {
		t.Errorf("at first: %v", w.topic().Patience)
	}
	if got := w.polls(8).Stall.PatienceEndsIn; got != Stuck {
		t.Errorf("it would end in %s", got)
	}
	if commitsEvery(20)(w); w.topic().Patience != 15*time.Minute {
		t.Errorf("after three pauses of 5 minutes: %v", w.topic().Patience)
	}
}

func TestUndecidedUntilAStallCouldHaveBeenFound(t *testing.T) {
	for name, c := range map[string]struct {
		before, after func(*world)
		polls         int
	}{
		"standing":  {all(), all(), 8},
		"stopped":   {leave, all(), 8},
		"read late": {loseGroups, heal, 8},
		"advancing": {all(), commit(6), 1},
		"markers":   {log("rm", 1), all(), 4},
		"caught up": {caughtUp, write("r"), 0},
		"idle":      {all(leave, func(w *world) { w.recordAge = 25 * time.Hour }), all(), 0},
	} {
		w := standing()
		c.before(w)
		undecided := 0
		for range 12 {
			if w.poll().LogRead {
				undecided += w.topic().Undecided
			}
			c.after(w)
		}
		if undecided != c.polls {
			t.Errorf("%s: undecided for %d polls, want %d", name, undecided, c.polls)
		}
	}
}

func TestABystanderNamesItsSiblingsCulprit(t *testing.T) {
	w := standing()
	sibling(ordinaries(15_000)+"x", 0)(w)
	p := w.polls(9)
	if got := p.Stall.Culprit; letter(p) != "s" || got == nil || got.Partition != 1 || got.Offset != 15_000 {
		t.Errorf("got %+v, %+v", p.Stall, got)
	}
}

func TestATransactionsAgeSurvivesARestart(t *testing.T) {
	w := standing()
	w.openFrom = 5
	w.producers = []snapshot.Transaction{{Topic: "orders", Offset: 5, ProducerID: 7, Began: w.now.Add(-time.Hour)}}
	w.polls(2)
	if got := w.last.Transactions; len(got) != 1 || got[0].Open != time.Hour+2*interval || got[0].Producer.ProducerID != 7 {
		t.Errorf("got %+v", got)
	}
}

func TestRetryDueTimes(t *testing.T) {
	now := time.UnixMilli(0x018b_0000_0000)
	header := func(name string, value ...byte) snapshot.Header { return snapshot.Header{Name: name, Value: value} }
	for name, c := range map[string]struct {
		topic   string
		headers []snapshot.Header
		want    time.Time
	}{
		"Spring, on its second hop": {"orders-retry-1", []snapshot.Header{
			header(springDueHeader, 1, 0x8b, 0, 0, 0, 1), header(springDueHeader, 1, 0x8b, 0, 0, 1, 0),
		}, now.Add(256 * time.Millisecond)},
		"SmallRye":            {"orders_retry_60000", []snapshot.Header{header("delayed-retry-count", '1')}, now.Add(time.Minute)},
		"only a retry's name": {"orders_retry_60000", nil, time.Time{}},
		"too many bytes":      {"orders-retry", []snapshot.Header{header(springDueHeader, make([]byte, 40)...)}, time.Time{}},
	} {
		if got := retryDueAt(c.topic, snapshot.Record{Time: now, Headers: c.headers}, now); !got.Equal(c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
