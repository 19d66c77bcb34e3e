package stall

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// forgetAfter bounds memory while a sick broker keeps us from learning that a group was deleted.
	forgetAfter = 24 * time.Hour
	// outliveFactor times stall-after, an hour by default, is how long a dead group without commits is judged after its deletion.
	outliveFactor = 30
)

// History is what the polls so far have shown of one cluster.
type History struct {
	settings Settings
	groups   map[string]*group
	logs     map[string]*topicLog

	now, before poll
	firstPoll   time.Time // the first of this process that reached the cluster
	readWhole   bool      // an earlier poll of this process read all of it
	// The process before this one polled last at awayFrom, and this one first at awayUntil.
	awayFrom, awayUntil time.Time
	listedAll           bool // an earlier poll saw every group, so one that turns up is new

	// These describe the latest poll.
	current   []*group // by name
	waiting   []place  // the waits that it read
	probes    []*probe
	producers []snapshot.Transaction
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
			if t.lacksCommits() {
				names = append(names, t.name)
			}
		}
	}
	return names
}

// Observe takes in the next snapshot.
func (h *History) Observe(snap *snapshot.Kafka) {
	h.readWhole = h.readWhole || h.now.whole
	h.before, h.now = h.now, poll{number: h.now.number + 1, started: snap.Started, ended: snap.At, whole: isWhole(snap)}
	if h.firstPoll.IsZero() && snap.Up {
		h.firstPoll = h.now.ended
	}
	if !h.awayFrom.IsZero() && h.awayUntil.IsZero() {
		h.resume()
	}
	h.observeLogs(snap)
	h.current, h.waiting, h.probes, h.producers = h.current[:0], nil, nil, snap.Transactions
	for i := range snap.Groups {
		seen := &snap.Groups[i]
		g := h.groups[seen.Name]
		if g == nil {
			g = &group{family: familyOf(seen.Name), metAt: h.now.ended, working: h.listedAll}
			h.groups[seen.Name] = g
		}
		g.readAt, g.missing = h.now.ended, doubt{}
		h.observeGroup(g, seen, snap)
		h.current = append(h.current, g)
	}
	h.listedAll = h.listedAll || snap.AllGroups
	h.observeAbsentGroups(snap)

	for _, g := range h.current {
		first := len(h.waiting)
		for p := range g.waits {
			if p.readIn == h.now.number && !g.seen.CannotCommit {
				h.waiting = append(h.waiting, p)
			}
		}
		takeTurns(h.waiting[first:])
	}
}

// takeTurns ranks one group's waits for the probes and the searches, whose budgets serve every group's first before any
// group's second. One partition is enough for a page. The likeliest to hold the culprit stopped first, and lags most.
func takeTurns(waits []place) {
	if !slices.ContainsFunc(waits, place.halfStalled) {
		return
	}
	slices.SortStableFunc(waits, func(a, b place) int {
		return cmp.Or(a.wait().clock.since.Compare(b.wait().clock.since), cmp.Compare(b.lag(), a.lag()))
	})
	for turn, p := range waits {
		p.wait().turn = turn
	}
}

// observeAbsentGroups forgets deleted groups. One miss is not enough: the group may be between two coordinators.
func (h *History) observeAbsentGroups(snap *snapshot.Kafka) {
	listed := len(h.current)
	if listed == len(h.groups) { // none is absent
		return
	}
	maps.DeleteFunc(h.groups, func(name string, g *group) bool {
		absentFor := h.now.ended.Sub(g.readAt)
		switch {
		case absentFor == 0 || !snap.AllGroups || snap.HasGroup(name):
		case g.outlivesDeletion(absentFor):
			h.observeGroup(g, &snapshot.Group{Name: name, Type: g.seen.Type, State: snapshot.EmptyState, Described: true}, snap)
			h.current = append(h.current, g)
		case !g.missing.holdsBack(true):
			return true
		}
		return absentFor > forgetAfter && snap.Up && h.now.ended.Sub(h.firstPoll) > forgetAfter
	})
	if len(h.current) > listed {
		slices.SortFunc(h.current, func(a, b *group) int { return strings.Compare(a.seen.Name, b.seen.Name) })
	}
}

func isWhole(snap *snapshot.Kafka) bool {
	return snap.Up && !slices.ContainsFunc(snap.Problems, func(p snapshot.Problem) bool {
		return !p.Optional && p.Kind != snapshot.Permission
	})
}
