package queuewatch

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// trouble is a time for which a queue had a page or a ticket.
type trouble struct {
	kind        string
	since       time.Time
	from, until time.Duration
}

// live plays a story and 25 minutes after it, and restarts the exporter at some moments of the whole.
func live(seed uint64, stage func(*simulation), restarts map[time.Duration]time.Duration) (troubles []trouble) {
	s := drawnSimulation(seed)
	var last string
	s.onPoll = func(v *Verdict) {
		kind := page(v)
		switch {
		case kind != last && v.InLoop():
			troubles = append(troubles, trouble{kind: kind, since: v.Circling().Since, from: s.now})
		case kind != last && kind != "":
			troubles = append(troubles, trouble{kind: kind, since: v.Stall().Since, from: s.now})
		}
		if last = kind; kind != "" {
			troubles[len(troubles)-1].until = s.now
		}
		for at, away := range restarts {
			if s.now >= at {
				delete(restarts, at)
				s.restartExporter(away)
			}
		}
	}
	stage(s)
	s.run(25 * time.Minute)
	return troubles
}

func drawStory(t *rapid.T, except ...string) func(*simulation) {
	stories := joined(lookAlikes, lookAlikesAtDefaults)
	for name, c := range joined(incidents, incidentsAtDefaults) {
		stories[name] = c.stage
	}
	for _, name := range except {
		delete(stories, name)
	}
	return stories[rapid.SampledFrom(slices.Sorted(maps.Keys(stories))).Draw(t, "story")]
}

func TestARestartBetweenTwoPollsChangesNoVerdict(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stage, seed, restarts := drawStory(t), rapid.Uint64().Draw(t, "seed"), map[time.Duration]time.Duration{}
		for range rapid.IntRange(1, 3).Draw(t, "restarts") {
			restarts[time.Duration(rapid.IntRange(0, 30*60).Draw(t, "second"))*time.Second] = 0
		}
		if want, got := live(seed, stage, nil), live(seed, stage, restarts); !slices.EqualFunc(want, got, trouble.isLike) {
			t.Fatalf("with restarts %+v\nwithout %+v", got, want)
		}
	})
}

func TestARestartJustAsAHangBeginsChangesNoVerdict(t *testing.T) {
	stage := incidentsAtDefaults["all of four workers hang"].stage
	for seed := range uint64(4) {
		if want, got := live(seed, stage, nil), live(seed, stage, map[time.Duration]time.Duration{174 * time.Second: 0}); !slices.EqualFunc(want, got, trouble.isLike) {
			t.Errorf("seed %d: with a restart %+v\nwithout %+v", seed, got, want)
		}
	}
}

func TestLateAcknowledgementsAfterADowntimeOvertakeNoHang(t *testing.T) {
	stage := incidentsAtDefaults["a hang with an unlimited prefetch, and no more traffic"].stage
	if got := live(0x19a9, stage, map[time.Duration]time.Duration{113 * time.Second: 52 * time.Second}); len(got) != 1 || got[0].kind != "blocked" {
		t.Errorf("got %+v", got)
	}
}

func TestTroubleThatBeginsWithTheDowntimePages(t *testing.T) {
	for _, story := range []string{"a blocked callback misses its heartbeats", "one task kills its child process every 3 s, amid good ones"} {
		for seed := range uint64(8) {
			at := 2*time.Minute - time.Duration(seed/4)*15*time.Second
			if got := live(seed, incidentsAtDefaults[story].stage, map[time.Duration]time.Duration{at: 45 * time.Second}); pageAlike(nil, got) {
				t.Errorf("%s, seed %d: no page", story, seed)
			}
		}
	}
}

func (a trouble) isLike(b trouble) bool {
	return a.kind == b.kind && a.since.Equal(b.since) && a.from == b.from && a.until == b.until
}

// A crash leaves up to a minute unseen, since the state is not saved at each poll, and a new pod takes a while.
func TestARestartWithDowntimeCostsNoPageAndAddsNone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// The one shows only in the last minute before its consumer is dropped, and the other has a long downtime of its own.
		stage := drawStory(t, "a blocked callback with room in its prefetch misses its heartbeats", "a blocked callback is dropped while the exporter is away")
		seed, restarts := rapid.Uint64().Draw(t, "seed"), map[time.Duration]time.Duration{}
		at := 90 // no habit is known before
		for range rapid.IntRange(1, 3).Draw(t, "restarts") {
			at += rapid.IntRange(0, 600).Draw(t, "seconds before")
			restarts[time.Duration(at)*time.Second] = time.Duration(rapid.IntRange(10, 90).Draw(t, "seconds away")) * time.Second
			at += 240
		}
		if want, got := live(seed, stage, nil), live(seed, stage, restarts); !pageAlike(want, got) {
			t.Fatalf("with restarts %+v\nwithout %+v", got, want)
		}
	})
}

func TestNoDowntimeMakesAHealthyQueuePage(t *testing.T) {
	stories := joined(lookAlikes, lookAlikesAtDefaults)
	rapid.Check(t, func(t *rapid.T) {
		stage := stories[rapid.SampledFrom(slices.Sorted(maps.Keys(stories))).Draw(t, "story")]
		at, away := time.Duration(rapid.IntRange(90, 900).Draw(t, "second"))*time.Second, time.Duration(rapid.IntRange(10, 600).Draw(t, "seconds away"))*time.Second
		if got := live(rapid.Uint64().Draw(t, "seed"), stage, map[time.Duration]time.Duration{at: away}); !pageAlike(nil, got) {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestTheFirstPollsAfterADowntimeAreNoWitness(t *testing.T) {
	for story, c := range map[string]struct {
		seed     uint64
		at, away time.Duration
	}{
		"workers that are recycled after five messages": {0x369, 196 * time.Second, 148 * time.Second},
		"a clean stop amid a backlog":                   {0x85784, 95 * time.Second, 67 * time.Second},
		"four batch consumers":                          {2, 586 * time.Second, 314 * time.Second},
	} {
		if got := live(c.seed, joined(lookAlikes, lookAlikesAtDefaults)[story], map[time.Duration]time.Duration{c.at: c.away}); !pageAlike(nil, got) {
			t.Errorf("%s: got %+v", story, got)
		}
	}
}

// Each story's trouble, or what looks like it, begins at 2:00. The exporter leaves after any poll around that.
func TestAConsumerLeavesWhileTheExporterIsAway(t *testing.T) {
	for _, c := range []struct {
		story string
		stage func(*simulation)
		from  time.Duration
		pages bool
	}{
		{"delayed tasks", lookAlikesAtDefaults["a Celery worker gets its first delayed tasks, and is soon stopped"], 105 * time.Second, false},
		{"room to spare", lookAlikesAtDefaults["that worker is stopped after two minutes"], 105 * time.Second, false},
		{"crashes", incidents["crashes with Kubernetes' back-off"].stage, 105 * time.Second, true},
		{"blocks again and again", incidentsAtDefaults["a blocked callback misses its heartbeats, again and again"].stage, 105 * time.Second, true},
		// Until a look has met it, it is the twin of the first two.
		{"blocks once", incidentsAtDefaults["a blocked callback misses its heartbeats"].stage, 150 * time.Second, true},
	} {
		for at := c.from; at <= 4*time.Minute; at += 15 * time.Second {
			for _, away := range []time.Duration{90 * time.Second, 4 * time.Minute} {
				if got := live(uint64(at), c.stage, map[time.Duration]time.Duration{at: away}); pageAlike(nil, got) == c.pages {
					t.Errorf("%s, away for %s from %s: got %+v", c.story, away, at, got)
				}
			}
		}
	}
}

// pageAlike reports whether both have no page, or both have one that comes at about the same time and stands as long.
func pageAlike(a, b []trouble) bool {
	const slack = 7 * time.Minute // the downtime may hide a crash, and the next one is a back-off later
	isTicket := func(t trouble) bool { return t.kind == "stuck" }
	if a, b = slices.DeleteFunc(slices.Clone(a), isTicket), slices.DeleteFunc(slices.Clone(b), isTicket); len(a) == 0 || len(b) == 0 {
		return len(a) == len(b)
	}
	return (a[0].from-b[0].from).Abs() <= slack && (a[len(a)-1].until-b[len(b)-1].until).Abs() <= slack
}
