package topology

import (
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
)

// Kind is what a queue is for.
type Kind string

// The kinds. In orders -> orders.retry -> orders, with orders.dlq at the end, there is one of each.
const (
	// Work is a queue whose messages a consumer is meant to handle.
	Work Kind = "work"
	// Delay is a retry or delay queue. It only holds messages back on their way to a work queue.
	Delay Kind = "delay"
	// Error is a queue that keeps the messages which failed elsewhere.
	Error Kind = "error"
)

// FoundBy says what showed a queue to be an error queue.
type FoundBy string

// The ways, strongest first.
const (
	ByConfig   FoundBy = "config"
	ByTopology FoundBy = "topology"
	ByName     FoundBy = "name"
)

// Role is a queue's kind, with the reason for it. Only an error queue has the fields after Reason.
type Role struct {
	Kind   Kind
	Reason string

	FoundBy FoundBy
	// Feeders are the queues whose failed messages come here, sorted.
	Feeders []string
	// NamedAfter is the queue that its name points to, as orders.dlq does to orders. It may be empty.
	NamedAfter string
	// FedAtMostOnce is set if some queue dead-letters into it without waiting for a confirmation, as most do.
	FedAtMostOnce bool
	// HeldForIt counts the dead letters that at-least-once feeders hold because it has not taken them.
	HeldForIt int64
}

// Role decides what a queue is for. The first case that applies wins. amend is the config file's error_queues.
func (g *Graph) Role(q *Queue, amend pattern.Amendment) Role {
	feeders, excluded := q.feeders(), amend.Exclude.Match(q.Name)
	switch {
	case amend.Include.Match(q.Name) && !excluded:
		return g.errorRole(q, feeders, ByConfig, "the config file includes it")
	case q.isDelayQueue():
		return Role{Kind: Delay, Reason: q.delayReason}
	case q.named.Kind == framework.Retry && !q.Use.Consumed:
		return Role{Kind: Delay, Reason: "it is named like a retry or delay queue, and has no consumer"}
	case q.named.Kind == framework.Retry:
		return Role{Kind: Work, Reason: "it is named like a retry queue, and has a consumer of its own"}
	case excluded:
		return Role{Kind: Work, Reason: "the config file excludes it from the error queues"}
	case q.keepsDeadLetters(feeders):
		return g.errorRole(q, feeders, ByTopology, "a dead-letter exchange routes to it")
	case q.isFedOnlyByTimers(feeders):
		return Role{Kind: Work, Reason: "it is consumed, and gets only what expires in queues that have no consumer"}
	case q.named.Kind == framework.DeadLetter:
		return g.errorRole(q, feeders, ByName, q.named.Reason)
	}
	return Role{Kind: Work, Reason: "neither its name nor a dead-letter exchange makes it anything else"}
}

func (g *Graph) errorRole(q *Queue, feeders []*Queue, foundBy FoundBy, reason string) Role {
	role := Role{Kind: Error, Reason: reason, FoundBy: foundBy}
	for _, feeder := range feeders {
		role.Feeders = append(role.Feeders, feeder.Name)
		role.FedAtMostOnce = role.FedAtMostOnce || !feeder.Limits.AtLeastOnce()
		if feeder.Depth != nil {
			role.HeldForIt += feeder.Depth.HeldDeadLetters
		}
	}
	if g.queues[q.named.Source] != nil {
		role.NamedAfter = q.named.Source
	}
	if len(feeders) == 0 && role.NamedAfter != "" {
		role.Feeders = []string{role.NamedAfter}
	}
	slices.Sort(role.Feeders)
	return role
}

const (
	// maxPossibleFeeders keeps a shared exchange from listing every queue against every other.
	maxPossibleFeeders = 20
	// maxPairsOnARoute does so for a fanout, on which each of thousands of queues may truly feed thousands.
	maxPairsOnARoute = 10_000
)

// feeders returns the queues that dead-letter into this one or, failing those, a few that may.
func (q *Queue) feeders() []*Queue {
	var known, possible []*Queue
	seen := map[*Queue]bool{q: true}
	add := func(to *[]*Queue, sources []*Queue, most int) {
		for _, source := range sources[:min(len(sources), most)] {
			if !seen[source] {
				seen[source], *to = true, append(*to, source)
			}
		}
	}
	for _, rt := range q.incoming {
		if !rt.inexact {
			add(&known, rt.sources, max(maxPossibleFeeders, maxPairsOnARoute/len(rt.targets)))
		}
	}
	for _, rt := range q.incoming {
		if rt.inexact {
			add(&possible, rt.sources, maxPossibleFeeders)
		}
	}
	// On the strength of a guess alone, only a queue that nothing else explains is an error queue.
	if len(known)+len(possible) == 0 && !q.Use.Consumed && !q.deadLettersElsewhere() {
		for _, rt := range q.incoming {
			add(&possible, rt.guessedSources, maxPossibleFeeders)
		}
	}
	if len(known) == 0 || len(possible) < maxPossibleFeeders {
		return append(known, possible...)
	}
	return known
}

// keepsDeadLetters tells the end of the line from a work queue that messages are sent back to.
func (q *Queue) keepsDeadLetters(feeders []*Queue) bool {
	saysFailure := func(queue *Queue) bool { return failureWord.MatchString(queue.Name) }
	switch {
	case len(feeders) == 0 || slices.ContainsFunc(feeders, (*Queue).isDelayQueue):
		return false
	case !q.PolicyKnown:
		return false // a policy may yet show it to be a retry queue
	case q.onCycle && saysFailure(q) && !slices.ContainsFunc(feeders, saysFailure):
		return true
	case q.onCycle || !slices.ContainsFunc(feeders, (*Queue).deadLettersElsewhere):
		// The queues feed each other, so the topology is the same from both ends. The consumed end does the work.
		return !q.Use.Consumed && slices.ContainsFunc(feeders, func(feeder *Queue) bool { return feeder.Use.Consumed })
	}
	return true
}

func (q *Queue) isFedOnlyByTimers(feeders []*Queue) bool {
	return q.Use.Consumed && !q.Use.Published && len(feeders) > 0 &&
		!slices.ContainsFunc(feeders, func(feeder *Queue) bool { return !feeder.isDelayQueue() })
}
