package flow

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Cluster is what a poll knows about the nodes whose counters the API adds up.
type Cluster struct {
	// AllRunning is false if a node is away, or the nodes were not read.
	AllRunning bool
	// Changed is set for a few seconds after a node has left or come back.
	Changed bool
	// Restarted and Rejoined say how a node came back: with its counters at zero, or with those that it had before.
	Restarted, Rejoined bool
}

// longestDip is how long counters that fell are expected back while every node seems to run.
const longestDip = 2 * time.Minute

// meter turns the broker's counters, which fall and jump as nodes come and go, into totals that only count traffic.
//
//	the broker says  what happened                           total
//	5001                                                         0
//	   1             a node with 5,000 is paused                 0  5,000 are away
//	   8             7 are published                             7
//	5011             the node is back, and 3 are published      10
type meter struct {
	// last is the broker's previous reading, and nil before the first.
	last   *snapshot.Counters
	totals snapshot.Counters
	// away is how far the counters have fallen, and may jump back.
	away   snapshot.Counters
	fellAt time.Time
	// ownPeeks are the exporter's own fetches that the broker's counters do not show yet.
	ownPeeks snapshot.Counters
}

// read adds a reading to the totals. continuous is false if the totals may lack some traffic since the last one.
func (m *meter) read(at time.Time, counters snapshot.Counters, cluster Cluster) (grown snapshot.Counters, continuous bool) {
	last := m.last
	m.last = &counters
	if last == nil {
		return snapshot.Counters{}, false
	}
	grown, continuous = counters.Minus(*last), !cluster.Changed
	var none snapshot.Counters
	switch fall := positive(last.Minus(counters)); {
	case fall != none:
		m.away, m.fellAt, m.ownPeeks = m.away.Plus(fall), at, none
		grown, continuous = none, false
	case cluster.Rejoined:
		// The node may have left before the first reading, so any jump may be its old counts.
		m.away, grown = positive(m.away.Minus(grown)), none
	case m.away != none && positive(m.away.Minus(grown)) == none:
		m.away, grown, continuous = none, grown.Minus(m.away), false
	}
	if cluster.AllRunning && (cluster.Restarted || at.Sub(m.fellAt) > longestDip) {
		m.away = none
	}
	grown = m.withoutOwnPeeks(grown)
	m.totals = m.totals.Plus(grown)
	return grown, continuous
}

func (m *meter) withoutOwnPeeks(grown snapshot.Counters) snapshot.Counters {
	fetched := min(grown.Fetched, m.ownPeeks.Fetched)
	shown := snapshot.Counters{Fetched: fetched, Delivered: fetched, Redelivered: min(grown.Redelivered, m.ownPeeks.Redelivered)}
	m.ownPeeks = positive(m.ownPeeks.Minus(shown))
	return positive(grown.Minus(shown))
}

// positive raises each negative counter to zero.
func positive(c snapshot.Counters) snapshot.Counters {
	return snapshot.Counters{
		Published: max(0, c.Published), Delivered: max(0, c.Delivered), Fetched: max(0, c.Fetched),
		Redelivered: max(0, c.Redelivered), Settled: max(0, c.Settled),
	}
}
