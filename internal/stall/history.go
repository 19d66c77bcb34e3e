package stall

import (
	"maps"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// forgetAfter bounds memory while a sick broker keeps us from learning that a group was deleted.
const forgetAfter = 24 * time.Hour

// History is what the polls so far have shown of one cluster.
type History struct {
	settings Settings
	groups   map[string]*group
	logs     map[string]*topicLog

	now, before poll
	firstPoll   int32 // the first that reached the cluster
	listedAll   bool  // an earlier poll saw every group, so one that turns up is new
	current     []*group
	probes      []*probe
}

// poll is one reading of the cluster.
type poll struct {
	number         int32
	started, ended time.Time
	whole          bool
}

// NewHistory returns an empty history.
func NewHistory(settings Settings) *History {
	return &History{settings: settings, groups: map[string]*group{}, logs: map[string]*topicLog{}}
}

// Topics names the topics that groups were reading without a commit. Once the members
// are gone, the broker no longer says so, but the next snapshot still needs their offsets.
func (h *History) Topics() []string {
	var names []string
	for _, g := range h.groups {
		for _, t := range g.topics {
			if t.uncommitted() {
				names = append(names, t.name)
			}
		}
	}
	return names
}

// Observe takes in the next snapshot.
func (h *History) Observe(snap *snapshot.Kafka) {
	h.before, h.now = h.now, poll{number: h.now.number + 1, started: snap.Started, ended: snap.At, whole: isWhole(snap)}
	if h.firstPoll == 0 && snap.Up {
		h.firstPoll = h.now.number
	}
	h.observeLogs(snap)
	h.current, h.probes = h.current[:0], nil
	for i := range snap.Groups {
		seen := &snap.Groups[i]
		g := h.groups[seen.Name]
		if g == nil {
			g = &group{rule: h.settings.RuleFor(seen.Name), working: h.listedAll}
			h.groups[seen.Name] = g
		}
		h.observeGroup(g, seen, snap)
		h.current = append(h.current, g)
	}
	h.listedAll = h.listedAll || snap.AllGroups

	// One miss is not enough to forget a group: it may be between two coordinators.
	maps.DeleteFunc(h.groups, func(name string, g *group) bool {
		if snap.AllGroups && g.readAt.number != h.now.number && !snap.HasGroup(name) {
			g.misses++
		}
		return g.misses > 1 || h.now.ended.Sub(g.readAt.ended) > forgetAfter
	})
}

func isWhole(snap *snapshot.Kafka) bool {
	return snap.Up && !slices.ContainsFunc(snap.Problems, func(p snapshot.Problem) bool {
		return !p.Optional && p.Kind != snapshot.Permission
	})
}
