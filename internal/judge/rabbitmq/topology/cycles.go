package topology

import "slices"

// findRounds notes the queues whose rejects come back because other consumers reject them in turn, as when two queues dead-letter
// into each other. The routes alone do not tell: a consumer that handles those messages ends the round.
func findRounds(queues []*Queue) {
	rejectsAll := func(q *Queue) bool { return q.onCycle && q.RejectsAll }
	if !slices.ContainsFunc(queues, rejectsAll) {
		return
	}
	for _, q := range queues {
		if rejectsAll(q) || q.onCycle && q.isDelayQueue() {
			for _, rt := range q.incoming {
				rt.relays = append(rt.relays, q)
			}
		}
	}
	for _, q := range queues {
		if q.onCycle && !q.isDelayQueue() {
			if relays, leadBack := q.followRelays(); leadBack && slices.ContainsFunc(relays, rejectsAll) {
				q.round = relays
			}
		}
	}
}

// followRelays returns the relays that the queue's dead letters reach, and whether one of them leads back to it.
func (q *Queue) followRelays() (relays []*Queue, leadBack bool) {
	reached, followed := []*Queue{q}, map[*route]bool{}
	seen := map[*Queue]bool{q: true}
	for i := 0; i < len(reached); i++ {
		// A message keeps its key, so from a shared retry queue it goes back to its own queue, and not to the others.
		if i > 0 && slices.ContainsFunc(reached[i].routes, func(rt *route) bool { return rt.targets[q] }) {
			leadBack = true
			continue
		}
		for _, rt := range reached[i].routes {
			if followed[rt] {
				continue
			}
			followed[rt] = true
			for _, relay := range rt.relays {
				if !seen[relay] {
					seen[relay], reached = true, append(reached, relay)
				}
			}
		}
	}
	return reached[1:], leadBack
}

// Ring names the other queues that a message is sure to pass on its way back to this one, if every consumer rejects it.
// Unlike RetryQueues it goes by the routes alone, so it does not say that any message comes back.
func (q *Queue) Ring() (names []string) {
	reached, seen, leadsBack := []*Queue{q}, map[*Queue]bool{q: true}, false
	for i := 0; i < len(reached); i++ {
		rt := reached[i].sureRoute()
		if rt == nil {
			continue
		}
		leadsBack = leadsBack || i > 0 && rt.targets[q]
		for target := range rt.targets {
			if target.onCycle && !seen[target] {
				seen[target], reached, names = true, append(reached, target), append(names, target.Name)
			}
		}
	}
	if !leadsBack {
		return nil
	}
	return names
}

// vertex is a queue or a route in the graph of dead letters.
type vertex struct {
	next    []*vertex
	onCycle bool

	order, low int
	onStack    bool
}

// cycleFinder marks the vertices that lie on a cycle, by Tarjan's algorithm.
type cycleFinder struct {
	visited int
	stack   []*vertex
}

func (f *cycleFinder) visit(v *vertex) {
	if v.order > 0 {
		return
	}
	f.visited++
	v.order, v.low, v.onStack = f.visited, f.visited, true
	bottom := len(f.stack)
	f.stack = append(f.stack, v)
	for _, next := range v.next {
		if f.visit(next); next.onStack {
			v.low = min(v.low, next.low)
		}
	}
	if v.low < v.order {
		return
	}
	component := f.stack[bottom:]
	for _, member := range component {
		member.onStack, member.onCycle = false, len(component) > 1
	}
	f.stack = f.stack[:bottom]
}
