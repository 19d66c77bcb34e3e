package explain

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strconv"

	"github.com/poisonwatch/poisonwatch/internal/errorqueue"
	"github.com/poisonwatch/poisonwatch/internal/report"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	leastMaxLength = 10_000
	streamMaxBytes = 10_000_000_000
)

// definition returns the keys of the policy in effect, without the operator policy's.
func (q Queue) definition() map[string]json.RawMessage {
	keys := map[string]json.RawMessage{}
	for _, p := range q.Detail.Policies {
		if p.Name == q.PolicyName {
			maps.Copy(keys, p.Definition)
		}
	}
	return keys
}

// maxLength is a round limit with room to spare, because a limit below the depth drops messages at once.
func (q Queue) maxLength() int64 {
	limit := int64(leastMaxLength)
	for limit < 2*q.Depth.Messages {
		limit *= 10
	}
	return limit
}

// boundCommand sets a policy for this queue alone. Only one policy applies to a queue,
// so it outranks the others and repeats the keys of the one that it displaces.
func (q Queue) boundCommand() []string {
	keys := q.definition()
	if q.Type == snapshot.Stream {
		keys["max-length-bytes"] = strconv.AppendInt(nil, streamMaxBytes, 10)
	} else {
		keys["max-length"] = strconv.AppendInt(nil, q.maxLength(), 10)
	}
	if q.leaksPastLimit() {
		keys["overflow"] = strconv.AppendQuote(nil, errorqueue.DropHead)
	}
	definition, _ := json.Marshal(keys) // its values came from JSON
	priority := 0
	for _, p := range q.Detail.Policies {
		priority = max(priority, p.Priority)
	}
	return []string{
		"rabbitmqctl", "set_policy", "--vhost=" + q.VHost, "--apply-to=queues", fmt.Sprintf("--priority=%d", priority+1),
		"bound-" + q.Name, "^" + regexp.QuoteMeta(q.Name) + "$", string(definition),
	}
}

func (q Queue) leaksPastLimit() bool {
	return q.Type == snapshot.Quorum && q.Limits.Overflow.Value == errorqueue.RejectPublish
}

func (q queueText) remedy() {
	if q.Error == nil || !q.IsRead() || q.Error.Bound.Holds() {
		return
	}
	q.heading("To bound it (poisonwatch never runs this)")
	fmt.Fprintf(q.out, "  %s\n\n", report.ShellCommand(q.boundCommand()))
	if q.PolicyName != "" {
		q.say("  Only one policy applies at a time, so this one repeats the keys of %q. Later changes to that one will not reach this queue.", q.PolicyName)
	}
	switch limit := q.Limits.MaxLength; {
	case q.Type == snapshot.Stream:
		q.say("  Compare the size with the stream's on disk first: what is older than that is removed at once.")
	case limit.IsSet() && limit.Origin == errorqueue.FromArgument && limit.Value < q.Depth.Messages:
		q.say("  Warning: its own x-max-length of %d is then enforced, which drops the oldest %d. Save them first.", limit.Value, q.Depth.Messages-limit.Value)
	case q.leaksPastLimit():
		q.say("  Warning: its limits are then enforced, and the oldest messages past the lowest of them are dropped. Save them first.")
	default:
		q.say("  The limit is above today's depth, so nothing is dropped now. Once it is reached, each arrival costs a message.")
	}
}
