package explain

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func (q queueText) limits() {
	if q.Policy == nil {
		return
	}
	q.heading("Limits in effect")
	l := q.Limits
	if !l.MaxLength.IsSet() && q.Type != snapshot.Stream {
		q.Say("  max-length: none")
	}
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	millis := func(n int64) string { return fmt.Sprintf("%d ms (%s)", n, time.Duration(n)*time.Millisecond) }
	saySetting(q, "max-length", l.MaxLength, count)
	saySetting(q, "max-length-bytes", l.MaxLengthBytes, count)
	saySetting(q, "overflow", l.Overflow, strconv.Quote)
	saySetting(q, "message-ttl", l.MessageTTL, millis)
	saySetting(q, "max-age", l.MaxAge, strconv.Quote)
	saySetting(q, "expires", l.Expires, millis)
	saySetting(q, "delivery-limit", l.DeliveryLimit, count)
	saySetting(q, "dead-letter-exchange", l.Exchange, strconv.Quote)
	saySetting(q, "dead-letter-routing-key", l.Key, strconv.Quote)
	saySetting(q, "dead-letter-strategy", l.Strategy, strconv.Quote)
	if q.Error != nil && q.Error.Bound.Holds() {
		q.Say("  It is bounded: %s.", q.Error.Bound.Describe())
	}
}

func saySetting[T any](q queueText, key string, s topology.Setting[T], format func(T) string) {
	var origin string
	switch s.Origin {
	case topology.FromArgument:
		origin = "the queue's argument x-" + key
	case topology.FromDefault:
		origin = "the broker's default"
	case topology.FromPolicy:
		// The broker shows the two merged. What the policy itself does not say is the operator's.
		origin = fmt.Sprintf("policy %q", q.PolicyName)
		if own := strings.Trim(string(q.definition()[key]), `"`); q.OperatorPolicyName != "" && own != fmt.Sprint(s.Value) {
			origin = fmt.Sprintf("operator policy %q", q.OperatorPolicyName)
		}
	default:
		return
	}
	q.Say("  %s: %s, from %s", key, format(s.Value), origin)
}
