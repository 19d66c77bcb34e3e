package explain

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/errorqueue"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// diskShare is the part of the free disk that one error queue may take: a quarter, since a flood seldom fills only one.
	diskShare = 4
	// assumedFreeDisk stands in where the user may not read the nodes.
	assumedFreeDisk = 40_000_000_000
	// assumedHeaders is a long stack trace, for headers that were not weighed. assumedMessage is for an empty queue.
	assumedHeaders, assumedMessage = 8_000, 16_000
	// Each message also costs memory, which maxRoom bounds. minRoom keeps a limit clear of the depth on a disk that is all but full.
	minRoom, maxRoom = 1_000, 10_000_000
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
	var text string
	if q.Type == snapshot.Stream {
		var limit int64
		limit, text = q.streamBound()
		keys.setNumber("max-length-bytes", limit)
	} else {
		keys.setNumber("max-length", q.roomyMaxLength())
		lost := int64(0)
		if errorqueue.PassesLimit(q.Type, q.Limits, q.Role) {
			keys.setText("overflow", topology.DropHead)
			lost = q.lostToDropHead()
		}
		text = q.lengthBoundText(lost)
	}
	steps := []step{{text, phrase.ShellCommand(q.policyCommand("bound-"+q.Name, keys))}}
	if q.PolicyName != "" {
		steps = append(steps, step{Text: fmt.Sprintf("Only one policy applies at a time, so this one repeats the keys of %q. Later changes to that one will not reach this queue.", q.PolicyName)})
	}
	return steps
}

// due is how many messages the queue will have once its feeders have handed over those that they hold for it.
func (q Queue) due() int64 { return q.Depth.Messages + q.Role.HeldForIt }

// spareDisk is how many more bytes the queue may take, on the fullest of its nodes, and says where that figure is from.
func (q Queue) spareDisk() (bytes int64, origin string) {
	var free []int64
	for _, node := range q.Nodes {
		if node.Name == q.Node || slices.Contains(q.Members, node.Name) {
			free = append(free, max(0, node.DiskFree-node.DiskFreeLimit))
		}
	}
	if len(free) == 0 {
		bytes = assumedFreeDisk / diskShare
		return bytes, humanize.Bytes(uint64(bytes)) + ". The free disk could not be read, so check that it has that much"
	}
	bytes = slices.Min(free) / diskShare
	return bytes, humanize.Bytes(uint64(bytes)) + ", a quarter of the free disk"
}

// messageBytes is what one message takes on disk. What was not weighed is taken to be heavy.
func (q Queue) messageBytes() int64 {
	w, known := q.Error.Weight()
	if !known || q.Depth.Messages == 0 {
		return assumedMessage
	}
	each := max(1, int64(w.TotalBytes)/q.Depth.Messages)
	if !w.IsWhole {
		each += assumedHeaders
	}
	return each
}

// roomyMaxLength is the depth and as many more as the spare disk holds. It is never below the depth, which would drop messages at once.
func (q Queue) roomyMaxLength() int64 {
	spare, _ := q.spareDisk()
	room := min(max(spare/q.messageBytes(), minRoom), maxRoom)
	unit := int64(1)
	for unit*100 <= room {
		unit *= 10
	}
	return (q.due() + room) / unit * unit
}

func (q Queue) lengthBoundText(lost int64) string {
	if lost > 0 {
		return fmt.Sprintf("Warning: drop-head enforces the queue's present limit, which deletes %s, oldest first. Replay or save them before you run this.",
			phrase.Count(lost, "message"))
	}
	if q.enforcedRoom() < q.roomyMaxLength() {
		return fmt.Sprintf("This deletes 0 messages now. A lower limit stays in force, so each arrival past about %s costs one.", phrase.Count(q.enforcedRoom(), "message"))
	}
	_, origin := q.spareDisk()
	room := q.roomyMaxLength() - q.due()
	text := fmt.Sprintf("This deletes 0 messages now. It leaves room for %s more at %s each, going by %s. Past the limit, each arrival costs a message.",
		humanize.Comma(room), humanize.Bytes(uint64(q.messageBytes())), origin)
	if room < q.due() {
		text += " Warning: a flood as large as what the queue holds would reach it, so free some disk or replay first."
	}
	return text
}

// streamBound is the stream's size and the spare disk. The broker removes whole segments, the oldest first.
func (q Queue) streamBound() (limit int64, text string) {
	spare, origin := q.spareDisk()
	if q.StreamCeiling == nil {
		return max(spare, assumedFreeDisk/diskShare), fmt.Sprintf("Warning: the broker does not tell the stream's size. If its folder is larger than this limit, "+
			"this deletes the oldest of its %s at once. Compare them first.", phrase.Count(q.Depth.Messages, "message"))
	}
	return *q.StreamCeiling + spare, fmt.Sprintf("This deletes 0 messages now. The stream takes at most %s, and the limit adds %s. Past it, the oldest segment goes.",
		humanize.Bytes(uint64(*q.StreamCeiling)), origin)
}

// enforcedRoom is how many messages the queue could hold under the new policy.
// That cannot raise a limit that an argument or an operator policy sets, and it keeps max-length-bytes.
func (q Queue) enforcedRoom() int64 {
	room := q.roomyMaxLength()
	if limit := q.Arguments.MaxLength; limit != nil {
		room = min(room, *limit)
	}
	if limit := q.Policy.MaxLength; limit != nil && q.OperatorPolicyName != "" {
		room = min(room, *limit) // the API shows only the lower of the two policies' limits
	}
	if limit := q.Limits.MaxLengthBytes; limit.IsSet() && q.BodyBytes != nil && *q.BodyBytes > 0 {
		room = int64(min(float64(room), float64(limit.Value)/float64(*q.BodyBytes)*float64(q.Depth.Messages)))
	}
	return room
}

// lostToDropHead counts what a quorum queue would delete if its overflow changed from reject-publish to drop-head.
func (q Queue) lostToDropHead() int64 {
	// Drop-head also ends the queue's own at-least-once dead-lettering, and deletes what that holds.
	return max(0, q.due()-q.Depth.HeldDeadLetters-q.enforcedRoom()) + q.Depth.HeldDeadLetters
}
