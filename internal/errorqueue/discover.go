package errorqueue

import (
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/pattern"
)

// FoundBy says what showed a queue to be an error queue.
type FoundBy string

// The ways, strongest first.
const (
	ByConfig   FoundBy = "config"
	ByTopology FoundBy = "topology"
	ByName     FoundBy = "name"
)

// Discovery is why a queue is an error queue.
type Discovery struct {
	FoundBy FoundBy
	Reason  string
	Feeders []string // sorted
}

// maxPossibleFeeders keeps a shared exchange from listing every queue against every other.
const maxPossibleFeeders = 20

// discover returns the zero Discovery for a queue that is no error queue.
func (r *router) discover(n *node, amend pattern.Amendment) Discovery {
	if amend.Exclude.Match(n.Name) {
		return Discovery{}
	}
	feeders := n.feeders()
	var d Discovery
	switch {
	case amend.Include.Match(n.Name):
		d = Discovery{FoundBy: ByConfig, Reason: "the config file includes it"}
	case n.delays || n.named.Kind == deadletter.Retry:
		return Discovery{}
	case n.keepsDeadLetters(feeders):
		d = Discovery{FoundBy: ByTopology, Reason: "a dead-letter exchange routes to it"}
	case n.named.Kind == deadletter.DeadLetter:
		d = Discovery{FoundBy: ByName, Reason: n.named.Reason}
	default:
		return Discovery{}
	}
	if source := r.queues[n.named.Source]; len(feeders) == 0 && source != nil {
		feeders = append(feeders, source)
	}
	for _, feeder := range feeders {
		d.Feeders = append(d.Feeders, feeder.Name)
	}
	slices.Sort(d.Feeders)
	d.Feeders = slices.Compact(d.Feeders)
	return d
}

// feeders returns the queues that dead-letter into this one or, failing those, a few that may.
func (n *node) feeders() []*node {
	var known, possible []*node
	for _, rt := range n.incoming {
		if !rt.inexact {
			known = append(known, rt.sources...)
			continue
		}
		possible = append(possible, rt.sources[:min(len(rt.sources), maxPossibleFeeders)]...)
	}
	isSelf := func(feeder *node) bool { return feeder == n }
	known, possible = slices.DeleteFunc(known, isSelf), slices.DeleteFunc(possible, isSelf)
	// On the strength of a guess alone, only a queue that nothing else explains is an error queue.
	if len(known)+len(possible) == 0 && !n.past.worked && !n.passesOn() {
		for _, rt := range n.incoming {
			possible = append(possible, rt.guessed[:min(len(rt.guessed), maxPossibleFeeders)]...)
		}
	}
	if len(known) == 0 || len(possible) < maxPossibleFeeders {
		known = append(known, possible...)
	}
	return known
}

// keepsDeadLetters tells the end of the line from a work queue that messages are sent back to.
func (n *node) keepsDeadLetters(feeders []*node) bool {
	switch {
	case len(feeders) == 0 || slices.ContainsFunc(feeders, func(f *node) bool { return f.delays }):
		return false
	case !n.past.policyKnown:
		return false // a policy may yet show it to be a retry queue
	case n.onCycle && failureWord.MatchString(n.Name) && !slices.ContainsFunc(feeders, func(f *node) bool { return failureWord.MatchString(f.Name) }):
		return true
	case n.onCycle || !slices.ContainsFunc(feeders, (*node).passesOn):
		return !n.past.worked && slices.ContainsFunc(feeders, func(f *node) bool { return f.past.worked })
	}
	return true
}
