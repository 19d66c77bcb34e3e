// Package topology follows dead letters through one virtual host's exchanges. From that it tells what each
// RabbitMQ queue is for, and where dead letters would be lost. It does no I/O.
package topology

import (
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Queue is a queue in one poll's graph. The caller sets the exported fields, and Connect sets the others.
type Queue struct {
	*snapshot.Queue
	Limits Limits
	// PolicyKnown is false until the queue's policy has been read once. Limits then hold only its arguments.
	PolicyKnown bool
	Use         Use
	// RejectsAll is set while its consumers reject nearly every message.
	RejectsAll bool

	vertex
	named framework.Match
	// routes are taken by its dead letters. widest covers every key that they could have, and is nil
	// if the queue has no dead-letter exchange.
	routes []*route
	widest *route
	// incoming are the routes that reach it.
	incoming []*route
	// feedsItself is set if its dead letters can come straight back. A policy for all queues does that to an error queue.
	feedsItself bool
	// getsRejects is set if a consumed queue is sure to dead-letter into it.
	getsRejects bool
	// round holds the queues that hand its rejects on and in the end back to it, if a consumer has a part in that.
	round []*Queue
	// delayReason says why it is a retry or delay queue, and is empty if it is none.
	delayReason string
}

// Graph is one virtual host's queues, connected by their dead-letter exchanges.
type Graph struct {
	exchanges snapshot.Exchanges
	queues    map[string]*Queue
	routes    map[routeID]*route
	indexes   map[*snapshot.Exchange]*bindingIndex
	keyless   map[string]bool // the answers of ignoresKeys, by exchange
}

// Connect builds the graph. exchanges is nil if they could not be read.
func Connect(queues []*Queue, exchanges snapshot.Exchanges) *Graph {
	g := &Graph{
		exchanges: exchanges, queues: make(map[string]*Queue, len(queues)),
		routes: map[routeID]*route{}, indexes: map[*snapshot.Exchange]*bindingIndex{}, keyless: map[string]bool{},
	}
	for _, q := range queues {
		g.queues[q.Name] = q
	}
	keys, exists := g.incomingKeys(), func(name string) bool { return g.queues[name] != nil }
	for _, q := range queues {
		q.named = framework.QueueName(q.Name, exists)
		if q.Limits.Exchange.IsSet() {
			g.addRoutes(q, keys[q.Name])
		}
	}
	for _, rt := range g.routes {
		carriesRejects := !rt.inexact && slices.ContainsFunc(rt.sources, func(q *Queue) bool { return q.Use.Consumed && q.deadLettersElsewhere() })
		for target := range rt.targets {
			target.incoming = append(target.incoming, rt)
			target.getsRejects = target.getsRejects || carriesRejects
			rt.next = append(rt.next, &target.vertex)
		}
	}
	var cycles cycleFinder
	for _, q := range queues {
		cycles.visit(&q.vertex)
	}
	for _, q := range queues {
		q.delayReason = q.whyDelayQueue()
		if q.isDelayQueue() && q.sendsBack() {
			for _, rt := range q.incoming {
				rt.retryQueues = append(rt.retryQueues, q)
			}
		}
	}
	findRounds(queues)
	return g
}

// addRoutes finds where a queue's dead letters go. Unless the queue sets a routing key for them,
// each keeps the key with which it came in.
func (g *Graph) addRoutes(q *Queue, incomingKeys []string) {
	exchange, keys := q.Limits.Exchange.Value, []string{q.Limits.Key.Value}
	if q.Limits.Key.IsSet() {
		q.widest = g.route(exchange, parseKey(keys[0]))
	} else {
		keys = slices.Compact(slices.Sorted(slices.Values(append(incomingKeys, q.Name))))
		q.widest = g.route(exchange, anyKey)
		// An exchange that leads back to the queue is its ordinary one, and the rest of its queues are ordinary too.
		if !q.widest.targets[q] {
			q.widest.guessedSources = append(q.widest.guessedSources, q)
		}
	}
	for _, text := range keys {
		rt := g.route(exchange, parseKey(text))
		if len(rt.sources) > 0 && rt.sources[len(rt.sources)-1] == q {
			continue // another of its keys takes the same route
		}
		rt.sources, q.routes = append(rt.sources, q), append(q.routes, rt)
		if rt.targets[q] {
			q.feedsItself = true
		} else {
			q.next = append(q.next, &rt.vertex)
		}
	}
}

// sendsBack reports whether the queue's dead letters return to a queue that they came from.
// The default exchange with no key does so by the key that each message has, which the API does not show.
func (q *Queue) sendsBack() bool {
	return q.onCycle || q.Limits.Exchange.Value == "" && !q.Limits.Key.IsSet()
}

// deadLettersElsewhere reports whether the queue has a dead-letter exchange that does not lead straight back to it.
func (q *Queue) deadLettersElsewhere() bool { return q.widest != nil && !q.feedsItself }

// Retries reports whether a message that this queue's consumer rejects comes back by itself.
func (q *Queue) Retries() bool {
	return q.feedsItself || q.round != nil || slices.ContainsFunc(q.routes, func(rt *route) bool { return len(rt.retryQueues) > 0 })
}

// RetryQueues returns the queues through which this queue's rejects come back, and how many messages they hold.
// A retry queue that several queues share counts whole for each. unread is set if some have no depth, and are left out.
func (q *Queue) RetryQueues() (names []string, messages int64, unread bool) {
	if !q.Retries() {
		return nil, 0, false
	}
	seen := map[*Queue]bool{q: true}
	for pending := []*Queue{q}; len(pending) > 0; pending = pending[1:] {
		for _, rt := range pending[0].routes {
			for _, retry := range slices.Concat(rt.retryQueues, pending[0].round) {
				if unread = unread || retry.Depth == nil; !seen[retry] && retry.Depth != nil {
					seen[retry], pending = true, append(pending, retry)
					names, messages = append(names, retry.Name), messages+retry.Depth.Messages
				}
			}
		}
	}
	return names, messages, unread
}

// RoutesEveryKey reports whether a dead letter reaches some queue, with whichever key it came into this one.
func (q *Queue) RoutesEveryKey() bool {
	return q.widest != nil && !slices.ContainsFunc(q.routes, func(rt *route) bool { return rt.inexact || len(rt.targets) == 0 })
}

// HasSureTarget reports whether all of this queue's dead letters that reach any queue reach the same ones.
func (q *Queue) HasSureTarget() bool { return q.sureRoute() != nil }

// sureRoute returns a route whose targets get each of the queue's dead letters, or nil.
func (q *Queue) sureRoute() *route {
	switch {
	case q.widest == nil || len(q.widest.targets) == 0:
		return nil
	case !q.widest.inexact:
		return q.widest
	}
	// The keys are not known, but all that the bindings suggest may lead to the same queue.
	var only *route
	for _, rt := range q.routes {
		for target := range rt.targets {
			if len(rt.targets) > 1 || only != nil && !only.targets[target] {
				return nil
			}
			only = rt
		}
	}
	return only
}

// Forward takes a number of dead letters for some queues, and returns how many are sure to reach each of their targets.
func Forward(deadLetters map[*Queue]int64) map[*Queue]int64 {
	byRoute, byTarget := map[*route]int64{}, map[*Queue]int64{}
	for q, count := range deadLetters {
		if rt := q.sureRoute(); rt != nil {
			byRoute[rt] += count
		}
	}
	for rt, count := range byRoute {
		for target := range rt.targets {
			byTarget[target] += count
		}
	}
	return byTarget
}

// Intake is how many messages have reached some queues. Complete is false if more may have.
type Intake struct {
	Arrived  int64
	Complete bool
}

// Gather takes the intake of some queues. For each queue whose dead letters are routed by their own keys, and so may
// reach no queue, it returns the intake of all that they may reach.
func (g *Graph) Gather(intakes map[*Queue]Intake) map[*Queue]Intake {
	byRoute, bySource := map[*route]Intake{}, map[*Queue]Intake{}
	for _, q := range g.queues {
		rt := q.widest
		if rt == nil || !rt.inexact || rt.opaque || q.Limits.AtLeastOnce() {
			continue
		}
		sum, known := byRoute[rt]
		if !known {
			sum.Complete = true
			for target := range rt.targets {
				sum = Intake{sum.Arrived + intakes[target].Arrived, sum.Complete && intakes[target].Complete}
			}
			byRoute[rt] = sum
		}
		bySource[q] = sum
	}
	return bySource
}

// Reach returns the queues, sorted, that a message with this routing key may reach from an exchange.
// sure is false if it may reach only some of them, or others that the API does not show.
func (g *Graph) Reach(exchange, routingKey string) (queues []string, sure bool) {
	rt := g.route(exchange, parseKey(routingKey))
	for target := range rt.targets {
		queues = append(queues, target.Name)
	}
	slices.Sort(queues)
	return queues, !rt.inexact && !rt.opaque
}

// Router returns a graph that serves only Reach, for one virtual host of a snapshot.
func Router(snap *snapshot.RabbitMQ, vhost string) *Graph {
	var queues []*Queue
	for i := range snap.Queues {
		if snap.Queues[i].VHost == vhost {
			queues = append(queues, &Queue{Queue: &snap.Queues[i]})
		}
	}
	return Connect(queues, snap.Topology.VHosts[vhost])
}
