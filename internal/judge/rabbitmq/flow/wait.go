package flow

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Cause says why a queue's messages wait, and so what to do.
type Cause string

// The causes. The first three page.
const (
	// Blocked means that a consumer has stopped settling the messages that it takes, and that a witness says so.
	Blocked Cause = "blocked"
	// CrashLoop means that consumers keep taking messages and giving them back.
	CrashLoop Cause = "crash_loop"
	// Down means that an always-on queue has no consumer.
	Down Cause = "down"
	// Stuck means that messages are held for too long, but nothing proves an incident.
	Stuck Cause = "stuck"
	// NoConsumer means that the queue's consumer has stopped.
	NoConsumer Cause = "no_consumer"
	// Slow means that a consumer is attached, and is within its patience.
	Slow Cause = "slow"
)

// Pages reports whether the cause needs a person now.
func (c Cause) Pages() bool { return c == Blocked || c == CrashLoop || c == Down }

// Sign says what shows that messages wait. The state file holds these words.
type Sign string

// The signs. With the first three the whole queue stands still.
const (
	// NoneSettled is the usual sign.
	NoneSettled Sign = ""
	// Abandoned means that the consumer stopped settling, and then left or was evicted with messages in hand.
	Abandoned Sign = "abandoned"
	// BehindDelayed means that delayed tasks fill the prefetch, and other messages wait behind them.
	BehindDelayed Sign = "behind_delayed"
	// OneConsumer means that one consumer settles nothing while the others work.
	OneConsumer Sign = "one_consumer"
	// Dropped means that such a consumer has left with its messages in hand, and has not been replaced.
	Dropped Sign = "dropped"
	// PassedOver means that some messages stay held while later ones are settled.
	PassedOver Sign = "passed_over"
	// NearTimeout means that a message has been held for most of the broker's consumer_timeout.
	NearTimeout Sign = "near_timeout"
	// Laggard means that a consumer of a stream takes no more messages, whatever its peers do.
	Laggard Sign = "laggard"
	// Dying means that consumers keep being replaced, and settle some messages in between.
	Dying Sign = "dying"
)

// OthersFlow reports whether the queue may be settling other messages meanwhile.
func (s Sign) OthersFlow() bool { return s != NoneSettled && s != Abandoned && s != BehindDelayed }

// Wait is a time for which some message has not been settled, though it could have been.
type Wait struct {
	Since time.Time
	// StartUnknown is set if messages already waited when the exporter first met the queue, or came back to it.
	StartUnknown bool
	// Length leaves out the time for which messages may have been held on purpose.
	Length time.Duration
	// Stalled is set once Length has reached stall-after.
	Stalled bool
	Cause   Cause
	Sign    Sign
	// Suspect is the consumer that holds the messages, or held them. It is zero if the consumers have not been read.
	Suspect Suspect
	// Timeout is the broker's consumer_timeout, or 0 if that is not known.
	Timeout time.Duration
	// Attempts counts the times that messages were seen to come back.
	Attempts int
	// Holding is set if consumers hold messages.
	Holding bool
	// Throughout is set if no message has been finished in this queue, as far as this exporter has seen or remembers.
	Throughout bool
	// Depths is the recent course of the number of messages.
	Depths snapshot.Trail
}

// Suspect names a consumer. Its JSON names are a stored format.
type Suspect struct {
	Connection string `json:"connection"`
	Host       string `json:"host"`
}

// gravest returns the wait that matters most, and of equals the first. Any may be nil.
func gravest(waits ...*Wait) (found *Wait) {
	gravity := func(w *Wait) int {
		switch {
		case w.Cause.Pages() && w.Stalled:
			return 2
		case w.Cause == Stuck:
			return 1
		}
		return 0
	}
	for _, w := range waits {
		if w != nil && (found == nil || gravity(w) > gravity(found)) {
			found = w
		}
	}
	return found
}
