package errorqueue

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// node is a queue in one poll's graph of dead letters.
type node struct {
	vertex
	*snapshot.Queue
	past   *history
	limits Limits
	named  deadletter.Match

	// routes are taken by its dead letters. widest is the one that covers every key they could have.
	routes []*route
	widest *route
	// incoming are the routes that reach it.
	incoming []*route
	// feedsItself is set if its dead letters can come straight back. A policy for all queues does that to an error queue.
	feedsItself bool
	// delays marks a retry or delay queue: it only holds messages back on their way to a work queue.
	delays bool
	// getsRejects is set if a queue that has been consumed is sure to dead-letter into it.
	getsRejects bool
	// fed counts this poll's rejects by the queues whose dead letters are sure to come here.
	// fedEver is about how many they have had since the broker's counters began.
	fed, fedEver int64
}

// wire connects one virtual host's queues by their dead-letter exchanges.
func wire(nodes []*node, exchanges snapshot.Exchanges) *router {
	r := &router{
		exchanges: exchanges, queues: make(map[string]*node, len(nodes)),
		routes: map[routeID]*route{}, indexes: map[*snapshot.Exchange]*bindingIndex{},
	}
	for _, n := range nodes {
		r.queues[n.Name] = n
	}
	keys, exists := r.incomingKeys(), func(name string) bool { return r.queues[name] != nil }
	for _, n := range nodes {
		n.named = deadletter.QueueName(n.Name, exists)
		if n.limits.Exchange.IsSet() {
			r.connect(n, keys[n.Name])
		}
	}
	for _, rt := range r.routes {
		rejects := !rt.inexact && slices.ContainsFunc(rt.sources, func(n *node) bool { return n.past.worked && n.passesOn() })
		for target := range rt.targets {
			target.incoming, target.getsRejects = append(target.incoming, rt), target.getsRejects || rejects
			rt.next = append(rt.next, &target.vertex)
		}
	}
	var cycles cycleFinder
	for _, n := range nodes {
		cycles.visit(&n.vertex)
	}
	for _, n := range nodes {
		n.delays = n.looksLikeDelay()
		for _, rt := range n.incoming {
			rt.returns = rt.returns || n.delays && n.sendsBack()
		}
	}
	return r
}

func (r *router) connect(n *node, incomingKeys []string) {
	exchange, keys := n.limits.Exchange.Value, []string{n.limits.Key.Value}
	if n.limits.Key.IsSet() {
		n.widest = r.route(exchange, parseKey(keys[0]))
	} else {
		keys = slices.Compact(slices.Sorted(slices.Values(append(incomingKeys, n.Name))))
		// An exchange that leads back to the queue is its ordinary one, and the rest of its queues are ordinary too.
		if n.widest = r.route(exchange, anyKey); !n.widest.targets[n] {
			n.widest.guessed = append(n.widest.guessed, n)
		}
	}
	for _, text := range keys {
		rt := r.route(exchange, parseKey(text))
		rt.sources, n.routes = append(rt.sources, n), append(n.routes, rt)
		if rt.targets[n] {
			n.feedsItself = true
		} else {
			n.next = append(n.next, &rt.vertex)
		}
	}
}

// sendsBack reports whether its dead letters return to a queue that they came from.
// The default exchange with no key does so unseen, by the key that each message has.
func (n *node) sendsBack() bool {
	return n.onCycle || n.limits.Exchange.Value == "" && !n.limits.Key.IsSet()
}

// passesOn reports whether it has a dead-letter exchange that leads elsewhere.
func (n *node) passesOn() bool { return n.widest != nil && !n.feedsItself }

// looksLikeDelay tells a retry or delay queue from a work queue with a TTL, and from an error queue with one.
func (n *node) looksLikeDelay() bool {
	switch {
	case n.widest == nil || n.past.worked:
		return false
	case n.named.Kind == deadletter.Retry || n.sendsBack() && n.limits.expiring():
		return true
	case n.named.Kind == deadletter.DeadLetter || slices.ContainsFunc(n.incoming, func(rt *route) bool { return len(rt.sources) > 0 }):
		return false
	}
	// What is left is filled by publishers, and is a delay queue if its messages expire into a work queue.
	expires := n.limits.expiring() || n.past.expiresMessages && !n.limits.capped()
	for _, rt := range n.routes {
		for target := range rt.targets {
			if target.named.Kind != deadletter.DeadLetter && expires && target.looksLikeWorkOf(n) {
				return true
			}
		}
	}
	return false
}

// These words alone make no queue anything. They only settle a shape that can be read both ways.
var (
	delayWord   = regexp.MustCompile(`(?i)(^|[^a-z])(retry|retries|delay|delayed|wait|backoff|deferred|scheduled)([^a-z]|$)`)
	failureWord = regexp.MustCompile(`(?i)(^|[^a-z])(dead|errors?|failed|failures?|rejected|rejects|poison|parked|parking)([^a-z]|$)`)
)

func (n *node) looksLikeWorkOf(delay *node) bool {
	if waits, fails := delayWord.MatchString(delay.Name), n.getsRejects || failureWord.MatchString(n.Name); waits != fails {
		return waits
	}
	rejects := n.passesOn() && !n.limits.expiring() && !n.limits.capped() // nothing else could use its dead-letter exchange
	return n.past.worked || rejects || strings.HasPrefix(delay.Name, n.Name)
}

// circles reports whether the queue's dead letters come back to it by themselves.
func (n *node) circles() bool {
	return n.feedsItself || slices.ContainsFunc(n.routes, func(rt *route) bool { return rt.returns })
}

// sureTargets are the queues that get each of its dead letters.
func (n *node) sureTargets() []*node {
	if n.widest == nil {
		return nil
	}
	if !n.widest.inexact {
		return slices.Collect(maps.Keys(n.widest.targets))
	}
	var only []*node
	for _, rt := range n.routes {
		for target := range rt.targets {
			if only != nil && only[0] != target {
				return nil
			}
			only = []*node{target}
		}
	}
	return only
}
