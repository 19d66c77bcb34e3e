package topology

import (
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// route is where an exchange sends messages with some key. Queues that dead-letter alike share one,
// which keeps the work linear when thousands use the same exchange.
type route struct {
	vertex
	targets map[*Queue]bool
	// inexact is set if a message may reach only some of the targets.
	inexact bool
	// opaque is set if a message may also go where the API does not show.
	opaque bool
	// sources dead-letter along the route.
	sources []*Queue
	// guessedSources would too, if their messages had keys that no binding of theirs suggests.
	guessedSources []*Queue
	// retryQueues are the targets that send a message back to where it came from.
	retryQueues []*Queue
	// relays are the targets on a cycle that keep no message: they are delay queues, or their consumers reject all.
	relays []*Queue
}

type routeID struct{ exchange, key string }

func (g *Graph) route(exchange string, k key) *route {
	if g.ignoresKeys(exchange) {
		k = anyKey
	}
	id := routeID{exchange, k.text}
	if g.routes[id] == nil {
		g.routes[id] = &route{targets: map[*Queue]bool{}}
		g.follow(g.routes[id], exchange, k, map[string]bool{})
	}
	return g.routes[id]
}

// ignoresKeys reports whether all keys take the same route from an exchange.
func (g *Graph) ignoresKeys(exchange string) bool {
	ignores, known := g.keyless[exchange]
	if x := g.exchanges[exchange]; !known && x != nil && exchange != "" {
		leadsOn := x.Alternate != nil || slices.ContainsFunc(x.Bindings, func(b snapshot.Binding) bool { return b.ToExchange })
		ignores = !routesByKey(x.Type) && !leadsOn
		g.keyless[exchange] = ignores
	}
	return ignores
}

// follow adds to a route the queues that a key reaches from one exchange.
func (g *Graph) follow(into *route, name string, k key, visited map[string]bool) {
	if name == "" {
		if q := g.queues[k.text]; q != nil {
			into.targets[q] = true
		}
		into.opaque = into.opaque || k.wild
		return
	}
	x := g.exchanges[name]
	if x == nil || visited[name] {
		return
	}
	visited[name] = true
	matched, exact := g.match(x, k)
	into.inexact = into.inexact || !exact
	for _, b := range matched {
		if b.ToExchange {
			g.follow(into, b.Destination, k, visited)
		} else if q := g.queues[b.Destination]; q != nil {
			into.targets[q] = true
		} else {
			into.opaque = true // a queue newer than the list
		}
	}
	if len(matched) > 0 && exact {
		return
	}
	into.opaque = into.opaque || x.AlternateUnknown || !builtIn(x.Type)
	if x.Alternate != nil {
		g.follow(into, *x.Alternate, k, visited)
	}
}

func builtIn(kind string) bool { return routesByKey(kind) || kind == "fanout" || kind == "headers" }

func routesByKey(kind string) bool { return kind == "direct" || kind == "topic" }

// ReplayPrefix starts the name of the exchanges and locks that skip and replay declare.
const ReplayPrefix = "poisonwatch-replay."

// incomingKeys returns the keys with which messages can have reached each queue, its own name aside.
// A dead letter keeps its key unless the queue sets one.
func (g *Graph) incomingKeys() map[string][]string {
	keys := map[string][]string{}
	for name, x := range g.exchanges {
		for _, b := range x.Bindings {
			switch {
			case b.ToExchange:
			case strings.HasPrefix(name, ReplayPrefix): // it brings messages back with the keys that they had
			case routesByKey(x.Type):
				keys[b.Destination] = append(keys[b.Destination], b.Key)
			default:
				keys[b.Destination] = append(keys[b.Destination], anyKey.text)
			}
		}
	}
	return keys
}
