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
	s := newSimulation(seed)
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

func TestARestartChangesNoVerdict(t *testing.T) {
	stories := joined(lookAlikes, lookAlikesAtDefaults)
	for name, c := range joined(incidents, incidentsAtDefaults) {
		stories[name] = c.stage
	}
	rapid.Check(t, func(t *rapid.T) {
		stage := stories[rapid.SampledFrom(slices.Sorted(maps.Keys(stories))).Draw(t, "story")]
		seed, restarts := rapid.Uint64().Draw(t, "seed"), map[time.Duration]time.Duration{}
		for range rapid.IntRange(1, 3).Draw(t, "restarts") {
			// Each is between two polls, which are then the same as those of the exporter that stays.
			restarts[time.Duration(rapid.IntRange(0, 30*60).Draw(t, "second"))*time.Second] = 0
		}
		if want, got := live(seed, stage, nil), live(seed, stage, restarts); !slices.EqualFunc(want, got, trouble.isLike) {
			t.Fatalf("with restarts %+v\nwithout %+v", got, want)
		}
	})
}

func (a trouble) isLike(b trouble) bool {
	return a.kind == b.kind && a.since.Equal(b.since) && a.from == b.from && a.until == b.until
}
