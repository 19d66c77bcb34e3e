package remedy

import (
	"cmp"
	"fmt"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
)

// maxNamed bounds the harms and the headers that a report names.
const maxNamed = 100

// judge decides what is to become of a message, as far as that is known without asking the broker.
// It returns an envelope if the outcome is Send.
func (q *queueReplay) judge(d amqp.Delivery) (Kind, *envelope) {
	letter, witness := flood.Trace(observe(d), q.home.Name, q.vhost.Route)
	kind := Kind{Exception: letter.Class, Source: letter.Source, Outcome: q.selects(letter)}
	switch {
	case q.OnlySurvey:
		q.Survey.add(letter, copyOf(d))
		kind.Outcome = Surveyed
	case kind.Outcome != Send:
	case q.Dismiss && q.Limit > 0 && q.ToDismiss >= q.Limit:
		kind.Outcome = OverLimit
	case q.Dismiss && q.mayLoseFields() && isConverted(d) && !q.stopsAtChange() && !q.allows("a message is to be saved although "+losesFields):
		kind.Outcome, kind.Reason = Refused, losesFields+". --force dismisses it all the same"
	case q.Dismiss:
		kind.Outcome = Dismiss
	}
	if kind.Outcome != Send {
		return kind, nil
	}
	kind.Target = cmp.Or(letter.Source, q.To)
	target, exists := q.vhost.Queues[kind.Target]
	fresh := newEnvelope(d, letter.Example.RoutingKey, freshCopyOf(d))
	switch {
	case kind.Target == "":
		kind.Outcome = UnknownOrigin
	case !exists:
		kind.Outcome = TargetGone
	case q.Limit > 0 && q.ToSend >= q.Limit:
		kind.Outcome = OverLimit
	default:
		if kind.Reason = q.objection(target, fresh, witness); kind.Reason != "" {
			kind.Outcome = Refused
		}
	}
	if kind.Outcome != Send {
		return kind, nil
	}
	if d.UserId != "" && d.UserId != q.user {
		q.foreignUsers++
	}
	for name := range d.Headers {
		if _, kept := fresh.message.Headers[name]; !kept && len(q.removed) < maxNamed {
			q.removed[name] = true
		}
	}
	return kind, fresh
}

// objection says why a message must not go to its target. It is empty if it may.
func (q *queueReplay) objection(target Queue, p *envelope, witness flood.Witness) string {
	switch {
	case target.Name == q.queue.Name || target.Name == q.home.Name:
		return "its origin is this error queue itself"
	case target.neverHolds(p.message):
		return noRoomEver
	case p.message.Headers[userIDHeader] != nil && !q.Force:
		return "an earlier run had to move its user_id to the header " + userIDHeader + ", and --force sends it so"
	}
	if witness != flood.Broker && !slices.Contains(q.known, target.Name) &&
		!q.allows(fmt.Sprintf("only a header, which any publisher can write, names queue %q as a source", target.Name)) {
		return "only a header names its source. Confirm that with --source, or use --force"
	}
	harm := q.vhost.harmIn(target, landing{
		keys: routingKeys(p.routingKey, p.message.Headers), expiration: p.message.Expiration,
		home: q.home.Name, provenRoute: witness == flood.Broker, company: *q.Depth,
		failsByDeadLettering: witness == flood.Broker || witness == flood.StrayDeath,
	})
	if harm != "" && !q.allows(harm) {
		return harm + ". --force sends it all the same"
	}
	return ""
}

// allows notes a harm that some messages would come to, and reports whether the user has accepted it.
// Without --force those messages stay, and hold up no other.
func (q *queueReplay) allows(harm string) bool {
	if harm += "."; !slices.Contains(q.NeedsForce, harm) && len(q.NeedsForce) < maxNamed {
		if q.NeedsForce = append(q.NeedsForce, harm); q.Executed && q.Force {
			q.say("Accepted with --force: %s", harm)
		}
	}
	return q.Force
}
