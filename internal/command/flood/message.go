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

// Router returns the queues that an exchange may send a message with this routing key to.
type Router func(exchange, routingKey string) []string

// RouterOf follows the bindings of one virtual host.
func RouterOf(snap *snapshot.RabbitMQ, vhost string) Router {
	graph := topology.Router(snap, vhost)
	return func(exchange, routingKey string) []string {
		queues, _ := graph.Reach(exchange, routingKey) // a message did arrive, so the one queue that it may reach is the one
		return queues
	}
}

// OfMessage reads a message of a RabbitMQ error queue. A framework's headers come before the broker's:
// a message that a framework has republished may still carry the x-death of a delay queue that it came through.
func OfMessage(m snapshot.Peeked, errorQueue string, route Router) Letter {
	letter := Letter{Class: framework.ExceptionClass(m.Headers), Time: m.Timestamp, SourceTime: !m.Timestamp.IsZero()}
	letter.Example = Example{RoutingKey: m.RoutingKey, MessageID: m.MessageID}
	death, died := fatalDeath(m.Deaths, errorQueue)
	exchange, routingKey, republished := framework.OriginalRoute(m.Headers)
	switch named := framework.FailedQueue(m.Headers); {
	case named != "":
		letter.Source = named
	case republished:
		letter.Source = queueOfRoute(exchange, routingKey, errorQueue, route)
		letter.Example.Exchange, letter.Example.RoutingKey = exchange, routingKey
	case died:
		letter.Class, letter.Source = cmp.Or(letter.Class, death.Reason), death.Queue
		letter.Time, letter.SourceTime = death.At, false
		if letter.Example.Exchange = death.Exchange; len(death.RoutingKeys) > 0 {
			letter.Example.RoutingKey = death.RoutingKeys[0] // the others are those of a CC header
		}
	}
	if failed, known := framework.FailedAt(m.Headers); known {
		letter.Time, letter.SourceTime = failed, false
	}
	return letter
}

// fatalDeath picks the entry of x-death, which lists the latest first, that names the queue where the message failed.
// A consumer's failure counts for more than an expiry, which may be only a retry queue's delay.
func fatalDeath(deaths []snapshot.Death, errorQueue string) (snapshot.Death, bool) {
	deaths = slices.DeleteFunc(slices.Clone(deaths), func(d snapshot.Death) bool { return d.Queue == errorQueue || d.Queue == "" })
	if len(deaths) == 0 {
		return snapshot.Death{}, false
	}
	byConsumer := slices.IndexFunc(deaths, func(d snapshot.Death) bool { return d.Reason == "rejected" || d.Reason == "delivery_limit" })
	return deaths[max(byConsumer, 0)], true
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
	queues := slices.DeleteFunc(slices.Clone(route(exchange, routingKey)), func(name string) bool { return name == errorQueue })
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
	// ReplayPrefix starts the name of all that a replay declares on RabbitMQ.
	ReplayPrefix = "poisonwatch-replay."
	// RunIDLength is how many lower-case letters and digits name one run of a replay.
	RunIDLength = 8

	maxNameBytes = 255
)

var replayExchange = regexp.MustCompile(fmt.Sprintf(`(?s)^%s[a-z0-9]{%d}(?:\.(.+)|-[0-9a-f]+)?$`, regexp.QuoteMeta(ReplayPrefix), RunIDLength))

// ReplayExchange names the temporary exchange through which a run sends to a queue. A message that fails again has this name
// in its headers, so it tells both the run and, if there is room for it, the queue.
func ReplayExchange(run, queue string) string {
	if name := ReplayPrefix + run + "." + queue; len(name) <= maxNameBytes {
		return name
	}
	return fmt.Sprintf("%s%s-%x", ReplayPrefix, run, sha256.Sum256([]byte(queue)))
}

// IsReplayExchange reports whether a replay has made an exchange of this name.
func IsReplayExchange(name string) bool { return replayExchange.MatchString(name) }

// SentByRun reports whether a run of a replay has already had this message in hand.
func SentByRun(m snapshot.Peeked, run string) bool {
	byRun := func(exchange string) bool { return strings.HasPrefix(exchange, ReplayPrefix+run) }
	original, _, _ := framework.OriginalRoute(m.Headers)
	return byRun(m.Exchange) || byRun(original) || slices.ContainsFunc(m.Deaths, func(d snapshot.Death) bool { return byRun(d.Exchange) })
}
