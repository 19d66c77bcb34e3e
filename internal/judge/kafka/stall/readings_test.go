package stall

import (
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// oddReadings each change the world for one poll, and return what puts it right.
var oddReadings = map[string]func(*world) func(){
	"a stale coordinator's old commit": func(w *world) func() { return swap(&w.commit, 2) },
	"no commit":                        func(w *world) func() { return swap(&w.commit, noCommit) },
	"no commit and no member": func(w *world) func() {
		commit, members := swap(&w.commit, noCommit), swap(&w.members, nil)
		return func() { commit(); members() }
	},
	"a stale leader's short log":   func(w *world) func() { return swap(&w.log, w.log[:5]) },
	"a log that ends before it":    func(w *world) func() { return swap(&w.log, w.log[:2]) },
	"no such topic":                func(w *world) func() { return swap(&w.topicGone, true) },
	"no member":                    func(w *world) func() { return swap(&w.members, nil) },
	"no subscription":              func(w *world) func() { return swap(&w.unsubscribed, true) },
	"a coordinator that is silent": func(w *world) func() { return swap(&w.coordinatorDown, true) },
}

func swap[T any](field *T, odd T) (restore func()) {
	right := *field
	*field = odd
	return func() { *field = right }
}

func TestNoOddReadingResolvesAPage(t *testing.T) {
	for name, disturb := range oddReadings {
		w := impatient()
		since := w.polls(12).Stall.Since
		for range 3 {
			restore := disturb(w)
			// The rules hold a page through a poll that is not complete.
			if p := w.poll(); letter(p) != "b" && w.last.Complete || p.Committed && p.Commit != 5 {
				t.Errorf("%s: the page would resolve: %+v", name, p)
			}
			restore()
			if p := w.poll(); letter(p) != "b" || !p.Stall.Since.Equal(since) || p.Stall.Crashes > 0 || w.last.Groups[0].Rewinds > 0 {
				t.Errorf("%s: afterwards %+v, %+v", name, p, p.Stall)
			}
		}
	}
}

func TestNoOddReadingResetsAClock(t *testing.T) {
	for name, disturb := range oddReadings {
		w := impatient()
		w.polls(7)
		restore := disturb(w)
		w.poll()
		restore()
		// The clock pauses for the two intervals around a reading that it could not use.
		if p := w.polls(3); letter(p) != "b" {
			t.Errorf("%s: got %+v", name, p)
		}
	}
}

func TestASecondReadingIsBelieved(t *testing.T) {
	w := impatient()
	w.polls(12)
	w.commit = 2
	if p := w.polls(3); p.Stalled() || p.Commit != 2 || w.last.Groups[0].Rewinds != 1 || !w.last.Complete {
		t.Errorf("got %+v in %+v", p, w.last)
	}
}

func TestProbesAndSickBrokers(t *testing.T) {
	budget := func(n int) func(*world) { return func(w *world) { w.probeBudget = n } }
	fault := func(kind snapshot.ProblemKind) func(*world) { return func(w *world) { w.probeFault = kind } }
	cannotCommit := func(sick bool) func(*world) { return func(w *world) { w.cannotCommit = sick } }
	runTimelines(t, impatient, map[string][]step{
		"no page while the probe is queued": {{budget(-1), untilStall + times(50, "S")}, {budget(0), "b"}},
		"nor for a group that must run":     {{all(budget(-1), alwaysOn, leave, log("raaam", 1)), untilStall + "SSS"}, {budget(0), quiet}},
		"one failed probe is not the last":  {{all(budget(-1), log("raaam", 1)), untilStall + "S"}, {all(budget(0), fault(snapshot.Timeout)), "S"}, {fault(""), quiet}},
		"probes that keep failing":          {{fault(snapshot.Timeout), untilStall + "B"}},
		"no permission to probe":            {{fault(snapshot.Permission), untilStall + "B"}},

		"a group that cannot commit":   {{nil, "..."}, {cannotCommit(true), times(100, ".")}, {cannotCommit(false), ".....b"}},
		"from the first poll":          {{cannotCommit(true), quiet}, {cannotCommit(false), ".......b"}},
		"its members give up and exit": {{nil, "."}, {cannotCommit(true), "."}, {restart, "."}, {restart, "."}, {restart, quiet}, {cannotCommit(false), ".......b"}},
		"an earlier page stands":       {{nil, untilStall + "b"}, {cannotCommit(true), "bbb"}},
	})
}

// One partition has an endless run of aborted records. It must not keep the others from their turn.
func TestProbesTakeTurns(t *testing.T) {
	w := impatient()
	log(times(1000, "a"), 0)(w)
	for range 5 {
		sibling("rrr", 0)(w)
	}
	w.probeBudget, w.probeReach = 1, 3
	w.polls(4 + 6)
	for _, p := range w.topic().Partitions[1:] {
		if letter(p) != "b" {
			t.Errorf("partition %d: %+v", p.Index, p.Stall)
		}
	}
}
