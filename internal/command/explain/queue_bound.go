package explain

import (
	"fmt"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/errorqueue"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	leastMaxLength = 10_000
	streamMaxBytes = 10_000_000_000
)

// step is one thing for a person to do. Command is a line for a POSIX shell, and may be empty.
type step struct {
	Text    string `json:"text"`
	Command string `json:"command,omitempty"`
}

// boundSteps say how to bound an error queue that has no bound. What the command would cost comes before the command.
func (q Queue) boundSteps() []step {
	if q.Error == nil || !q.IsRead() || q.Error.Bound.Holds() {
		return nil
	}
	keys := q.definition()
	text := "The limit is above today's depth, so nothing is dropped now. Once it is reached, each arrival costs a message."
	switch {
	case q.Type == snapshot.Stream:
		keys.setNumber("max-length-bytes", streamMaxBytes)
		text = "Compare the size with the stream's on disk first: what is older than that is removed at once."
	case errorqueue.PassesLimit(q.Type, q.Limits, q.Role):
		keys.setNumber("max-length", q.roomyMaxLength())
		keys.setText("overflow", topology.DropHead)
		if lost := q.lostToDropHead(); lost > 0 {
			text = fmt.Sprintf("Warning: drop-head enforces the queue's present limit, which deletes %s, oldest first. Replay or save them before you run this.",
				phrase.Count(lost, "message"))
		}
	default:
		keys.setNumber("max-length", q.roomyMaxLength())
	}
	steps := []step{{text, phrase.ShellCommand(q.policyCommand("bound-"+q.Name, keys))}}
	if q.PolicyName != "" {
		steps = append(steps, step{Text: fmt.Sprintf("Only one policy applies at a time, so this one repeats the keys of %q. Later changes to that one will not reach this queue.", q.PolicyName)})
	}
	return steps
}

// due is how many messages the queue will have once its feeders have handed over those that they hold for it.
func (q Queue) due() int64 { return q.Depth.Messages + q.Role.HeldForIt }

// roomyMaxLength is a round limit with room to spare, because a limit below the depth drops messages at once.
func (q Queue) roomyMaxLength() int64 {
	limit := int64(leastMaxLength)
	for limit < 2*q.due() {
		limit *= 10
	}
	return limit
}

// lostToDropHead counts what a quorum queue would delete if its overflow changed from reject-publish to drop-head.
// The new policy cannot raise a limit that an argument or an operator policy sets, and it keeps max-length-bytes.
func (q Queue) lostToDropHead() int64 {
	room := q.roomyMaxLength()
	if limit := q.Arguments.MaxLength; limit != nil {
		room = min(room, *limit)
	}
	if limit := q.Policy.MaxLength; limit != nil && q.OperatorPolicyName != "" {
		room = min(room, *limit) // the API shows only the lower of the two policies' limits
	}
	if limit := q.Limits.MaxLengthBytes; limit.IsSet() && q.BodyBytes != nil && *q.BodyBytes > 0 {
		room = min(room, int64(float64(limit.Value)/float64(*q.BodyBytes)*float64(q.Depth.Messages)))
	}
	// Drop-head also ends the queue's own at-least-once dead-lettering, and deletes what that holds.
	return max(0, q.due()-q.Depth.HeldDeadLetters-room) + q.Depth.HeldDeadLetters
}
