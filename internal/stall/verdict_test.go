package stall

import (
	"flag"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestEvidence(t *testing.T) {
	w := poisoned()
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
	w := poisoned()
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
		w := poisoned()
		c.change(w)
		if first, second := w.poll(), w.poll(); first.Waiting || second.Waiting != c.want {
			t.Errorf("%s: waiting %v, then %v", name, first.Waiting, second.Waiting)
		}
	}
	w := poisoned()
	log("rrrm", 3)(w)
	if w.polls(6).Waiting {
		t.Error("still waiting after the probe found only a marker")
	}
}

func TestCompleteNeedsTwoWholePolls(t *testing.T) {
	w := poisoned()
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
	w := poisoned()
	w.polls(2)
	w.start = 9
	if p := w.polls(2); p.Lost != 4 || p.Offset != 9 || !w.last.Groups[0].Topics[0].LossAt.Equal(w.now) {
		t.Errorf("got %+v in %+v", p, w.last.Groups[0].Topics[0])
	}

	// A Streams application deletes what it has committed, so the start is ahead of any commit read before it.
	w = poisoned()
	for range 5 {
		w.write("rrr")
		w.commit, w.start = max(w.start, 5), max(w.start, 5)+3
		if p := w.poll(); p.Lost != 0 || !w.last.Groups[0].Topics[0].LossAt.IsZero() {
			t.Fatalf("a loss in %+v", p)
		}
	}
}

func TestOpenTransactionIsItsOwnSignal(t *testing.T) {
	w := poisoned()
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
		w := poisoned()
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
	w := poisoned()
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

func checkSeeded(t *testing.T, property func(*rapid.T)) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, property)
}

func TestAnAdvancingOffsetIsNeverStalled(t *testing.T) {
	checkSeeded(t, func(t *rapid.T) {
		w := poisoned()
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
	checkSeeded(t, func(t *rapid.T) {
		w := poisoned()
		w.polls(9)
		for range 100 {
			rapid.SampledFrom([]func(*world){all(), join, leave, restart, loseLeader, loseGroups, heal, write("r")}).Draw(t, "disturbance")(w)
			if p := w.poll(); p.LogRead && (!p.Stalled() || p.Stall.Cause == NoConsumer) {
				t.Fatalf("got %+v, %+v", p, p.Stall)
			}
		}
	})
}
