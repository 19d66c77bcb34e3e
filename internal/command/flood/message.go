package flood

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Router follows messages through one virtual host.
type Router struct {
	// Reach returns the queues that an exchange may send a message with this routing key to.
	Reach func(exchange, routingKey string) []string
	// DeadLetters returns the queues that a queue may dead-letter a message with this routing key into.
	DeadLetters func(queue, routingKey string) []string
	// IsSure reports whether such a message reaches all of those, whatever its headers.
	IsSure func(queue, routingKey string) bool
}

// AnyKey stands for all routing keys.
const AnyKey = "#"

// RouterOf follows the bindings and the dead-letter settings of one virtual host.
func RouterOf(snap *snapshot.RabbitMQ, vhost string) Router {
	graph, limits := topology.Router(snap, vhost), map[string]topology.Limits{}
	for _, q := range snap.Queues {
		if q.VHost == vhost {
			limits[q.Name] = topology.Effective(q.Type, q.Arguments, *cmp.Or(q.Policy, &snapshot.QueueSettings{}), snap.Version)
		}
	}
	reach := func(exchange, routingKey string) []string {
		queues, _ := graph.Reach(exchange, routingKey) // a message did arrive, so the one queue that it may reach is the one
		return queues
	}
	deadLetters := func(queue, routingKey string) (queues []string, sure bool) {
		switch l := limits[queue]; {
		case !l.Exchange.IsSet():
			return nil, false
		case l.Key.IsSet():
			return graph.Reach(l.Exchange.Value, l.Key.Value)
		default:
			return graph.Reach(l.Exchange.Value, routingKey)
		}
	}
	return Router{
		Reach:       reach,
		DeadLetters: func(queue, routingKey string) []string { queues, _ := deadLetters(queue, routingKey); return queues },
		IsSure:      func(queue, routingKey string) bool { _, sure := deadLetters(queue, routingKey); return sure },
	}
}

// Witness is what names the source of a dead letter.
type Witness int

// The witnesses.
const (
	// Header is a framework's header, which any publisher can write.
	Header Witness = iota
	// StrayDeath is an x-death that does not explain how the message came here. Any publisher can write that too.
	StrayDeath
	// Broker is an x-death whose queues dead-letter, one into the next, into this error queue.
	Broker
	// Parked is the name of a queue in which skip parks messages.
	Parked
)

// OfMessage reads a message of a RabbitMQ error queue.
func OfMessage(m snapshot.Peeked, errorQueue string, route Router) Letter {
	letter, _ := Trace(m, errorQueue, route)
	return letter
}

// Trace is OfMessage, and also says what names the source. The broker's record comes first, where it led into this queue.
// Otherwise a framework's headers do: a message that it has republished may carry the x-death of a delay queue.
func Trace(m snapshot.Peeked, errorQueue string, route Router) (Letter, Witness) {
	letter := Letter{Class: framework.ExceptionClass(m.Headers), Headers: m.Headers, Time: m.Timestamp, SourceTime: !m.Timestamp.IsZero()}
	letter.Example = Example{RoutingKey: m.RoutingKey, MessageID: m.MessageID}
	deaths := slices.DeleteFunc(slices.Clone(m.Deaths), func(d snapshot.Death) bool { return d.Queue == errorQueue || d.Queue == "" })
	exchange, routingKey, republished := framework.OriginalRoute(m.Headers)
	var bySpring string
	if republished {
		bySpring = queueOfRoute(exchange, routingKey, errorQueue, route)
	}
	if chain := leadingInto(errorQueue, deaths, route); len(chain) > 0 {
		died := letter.diedOf(fatalDeath(chain))
		died.Source = cmp.Or(ParkedFrom(died.Source, route), died.Source)
		if bySpring != died.Source && slices.Contains(route.DeadLetters(bySpring, AnyKey), errorQueue) {
			return letter, Header // two of the queue's feeders are named, and a publisher can have written either
		}
		return died, Broker
	}
	if source := ParkedFrom(errorQueue, route); source != "" {
		letter.Source = source
		return letter, Parked
	}
	switch named := framework.FailedQueue(m.Headers); {
	case named != "" && republished && named != bySpring: // two frameworks disagree
	case named != "":
		letter.Source = named
	case republished:
		letter.Source = bySpring
		letter.Example.Exchange, letter.Example.RoutingKey = exchange, routingKey
	case len(deaths) > 0:
		return letter.diedOf(fatalDeath(deaths)), StrayDeath
	}
	if failed, known := framework.FailedAt(m.Headers); known {
		letter.Time, letter.SourceTime = failed, false
	}
	return letter, Header
}

// ParkedFrom returns the existing queue whose messages skip would park in a queue of this name, or "".
func ParkedFrom(queue string, route Router) string {
	if source, parked := strings.CutSuffix(queue, ParkedSuffix); parked && len(route.Reach("", source)) > 0 {
		return source
	}
	return ""
}

func (l Letter) diedOf(death snapshot.Death) Letter {
	l.Class, l.Source, l.Time, l.SourceTime = cmp.Or(l.Class, death.Reason), death.Queue, death.At, false
	if l.Example.Exchange = death.Exchange; len(death.RoutingKeys) > 0 {
		l.Example.RoutingKey = death.RoutingKeys[0] // the others are those of a CC header
	}
	return l
}

// leadingInto returns the latest entries of x-death, for as long as each one's queue dead-letters into the next one's.
func leadingInto(queue string, deaths []snapshot.Death, route Router) []snapshot.Death {
	for i, death := range deaths {
		if death.Queue != queue && !slices.Contains(route.DeadLetters(death.Queue, AnyKey), queue) {
			return deaths[:i]
		}
		queue = death.Queue
	}
	return deaths
}

// fatalDeath picks the entry of x-death, which lists the latest first, that names the queue where the message failed.
// A consumer's failure counts for more than an expiry, which may be only a retry queue's delay.
func fatalDeath(deaths []snapshot.Death) snapshot.Death {
	byConsumer := slices.IndexFunc(deaths, func(d snapshot.Death) bool { return d.Reason == "rejected" || d.Reason == "delivery_limit" })
	return deaths[max(byConsumer, 0)]
}

// namesakeSuffix is what follows a queue's name in that of its own error queue: ".dlq" in "orders.billing.dlq".
var namesakeSuffix = regexp.MustCompile(`^[._-](?i:dlq|errors?|dead|failed|parking-?lot)$`)

// queueOfRoute finds the queue for Spring, which notes only the exchange and the routing key.
// If those lead to several queues, only the error queue's name can tell which one failed.
func queueOfRoute(exchange, routingKey, errorQueue string, route Router) string {
	if exchange == "" {
		return routingKey
	}
	if match := replayExchange.FindStringSubmatch(exchange); match != nil {
		return match[1] // it was replayed, and has failed again
	}
	queues := slices.DeleteFunc(slices.Clone(route.Reach(exchange, routingKey)), func(name string) bool { return name == errorQueue })
	if len(queues) > 1 {
		queues = slices.DeleteFunc(queues, func(name string) bool {
			suffix, named := strings.CutPrefix(errorQueue, name)
			return !named || !namesakeSuffix.MatchString(suffix)
		})
	}
	if len(queues) != 1 {
		return ""
	}
	return queues[0]
}

const (
	// ReplayPrefix starts the name of the exchanges and locks that skip and replay declare on RabbitMQ.
	ReplayPrefix = topology.ReplayPrefix
	// ParkedSuffix follows a queue's name in that of the queue where skip parks its messages.
	ParkedSuffix = ".parked"
	// MaxNameBytes is AMQP's limit on the name of a queue or an exchange.
	MaxNameBytes = 255
)

// replayExchange also matches the names with a run's ID, which dead letters of an earlier release carry.
var replayExchange = regexp.MustCompile(`(?s)^` + regexp.QuoteMeta(ReplayPrefix) + `(?:to|[a-z0-9]{8})\.(.+)$`)

// ReplayExchange names the exchange that leads to a queue alone. A message that fails again has this name
// in its headers, so it tells the queue if there is room for it.
func ReplayExchange(queue string) string {
	if name := ReplayPrefix + "to." + queue; len(name) <= MaxNameBytes {
		return name
	}
	return fmt.Sprintf("%sto-%x", ReplayPrefix, sha256.Sum256([]byte(queue)))
}
