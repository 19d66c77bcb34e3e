package errorqueue

import "github.com/poisonwatch/poisonwatch/internal/snapshot"

// route is where an exchange sends messages with some key. Queues that dead-letter alike share one,
// which keeps the work linear when thousands use the same exchange.
type route struct {
	vertex
	targets map[*node]bool
	// inexact is set if a message may reach only some of the targets.
	inexact bool
	// opaque is set if a message may also go where the API does not show.
	opaque bool
	// sources dead-letter along the route. guessed would, if their messages had keys that no binding of theirs suggests.
	sources, guessed []*node
	// returns is set if the route leads into a retry cycle.
	returns bool
}

type routeID struct{ exchange, key string }

// router follows messages through one virtual host's exchanges.
type router struct {
	exchanges snapshot.Exchanges
	queues    map[string]*node
	routes    map[routeID]*route
	indexes   map[*snapshot.Exchange]*bindingIndex
}

func (r *router) route(exchange string, k key) *route {
	id := routeID{exchange, k.text}
	if r.routes[id] == nil {
		r.routes[id] = &route{targets: map[*node]bool{}}
		r.follow(r.routes[id], exchange, k, map[string]bool{})
	}
	return r.routes[id]
}

func (r *router) follow(into *route, name string, k key, visited map[string]bool) {
	if name == "" {
		if q := r.queues[k.text]; q != nil {
			into.targets[q] = true
		}
		into.opaque = into.opaque || k.wild
		return
	}
	x := r.exchanges[name]
	if x == nil || visited[name] {
		return
	}
	visited[name] = true
	matched, exact := r.match(x, k)
	into.inexact = into.inexact || !exact
	for _, b := range matched {
		if b.ToExchange {
			r.follow(into, b.Destination, k, visited)
		} else if q := r.queues[b.Destination]; q != nil {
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
		r.follow(into, *x.Alternate, k, visited)
	}
}

func builtIn(kind string) bool { return routesByKey(kind) || kind == "fanout" || kind == "headers" }

func routesByKey(kind string) bool { return kind == "direct" || kind == "topic" }

// match returns the bindings that a message may take, and whether it is sure to take them all.
func (r *router) match(x *snapshot.Exchange, k key) (matched []snapshot.Binding, exact bool) {
	if !routesByKey(x.Type) {
		return x.Bindings, x.Type == "fanout"
	}
	index := r.index(x)
	candidates := index.all
	if !k.wild {
		matched, candidates = append(matched, index.literal[k.text]...), index.patterns
	}
	catchAll := x.Type == "topic"
	for _, b := range candidates {
		if k.overlaps(b.key) {
			matched = append(matched, b.Binding)
			catchAll = catchAll && b.Key == anyKey.text
		}
	}
	return matched, !k.wild || catchAll && len(matched) > 0
}

type parsedBinding struct {
	snapshot.Binding
	key key
}

type bindingIndex struct {
	all, patterns []parsedBinding
	literal       map[string][]snapshot.Binding
}

func (r *router) index(x *snapshot.Exchange) *bindingIndex {
	if r.indexes[x] != nil {
		return r.indexes[x]
	}
	index := &bindingIndex{literal: map[string][]snapshot.Binding{}}
	for _, b := range x.Bindings {
		parsed := parsedBinding{b, parseKey(b.Key)}
		index.all = append(index.all, parsed)
		if parsed.key.wild && x.Type == "topic" {
			index.patterns = append(index.patterns, parsed)
		} else {
			index.literal[b.Key] = append(index.literal[b.Key], b)
		}
	}
	r.indexes[x] = index
	return index
}

// incomingKeys returns the keys with which messages can have reached each queue, its own name aside.
// A dead letter keeps its key unless the queue sets one.
func (r *router) incomingKeys() map[string][]string {
	keys := map[string][]string{}
	for _, x := range r.exchanges {
		for _, b := range x.Bindings {
			switch {
			case b.ToExchange:
			case routesByKey(x.Type):
				keys[b.Destination] = append(keys[b.Destination], b.Key)
			default:
				keys[b.Destination] = append(keys[b.Destination], anyKey.text)
			}
		}
	}
	return keys
}
