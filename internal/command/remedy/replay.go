package remedy

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
)

// ReplaysHeader counts how often a message has been replayed.
const ReplaysHeader = "poisonwatch-replays"

// Replay says which dead letters to send back, and how fast.
type Replay struct {
	Options
	// Exception matches a class with or without its package. Nil selects all.
	Exception *pattern.Pattern
	// OrCauses lets Exception match the wrappers and the causes of the class too.
	OrCauses bool
	// Source is the topic or queue that the messages failed in. Empty selects all.
	// The user vouches for it as a target. FailedIn selects in the same way, and vouches for nothing.
	Source, FailedIn string
	// Since is the earliest time of failure. Zero selects all.
	Since time.Time
	// Limit is the most messages to send. Zero is no limit.
	Limit int64
	// To is the target of the messages whose origin is unknown.
	To string
	// Save is the file for the messages that are dismissed from a queue.
	Save string
	// OnlySurvey counts and weighs the messages of a queue, and sends none.
	OnlySurvey bool
	// ClusterFlags reach the cluster in a printed command.
	ClusterFlags []string
	// Rate is in messages a second.
	Rate int
	// Again sends the lines of a file even if they were sent before.
	Again bool
	// Dismiss marks the selected messages as handled, and sends none. Undismiss takes that back, on Kafka.
	Dismiss, Undismiss bool
}

func (r Replay) filters() bool {
	return r.Exception != nil || r.Source != "" || r.FailedIn != "" || !r.Since.IsZero()
}

func (r Replay) matchesException(letter flood.Letter) bool {
	matches := func(class string) bool {
		return r.Exception.Match(class) || r.Exception.Match(class[strings.LastIndex(class, ".")+1:])
	}
	return matches(letter.Class) || r.OrCauses && slices.ContainsFunc(framework.ExceptionChain(letter.Headers), matches)
}

// selects returns Send if the filters take the letter, and otherwise why they do not.
func (r Replay) selects(letter flood.Letter) Outcome {
	switch {
	case r.Exception != nil && !r.matchesException(letter),
		r.Source != "" && r.Source != letter.Source, r.FailedIn != "" && r.FailedIn != letter.Source:
		return NotSelected
	case !r.Since.IsZero() && letter.Time.IsZero():
		return UnknownTime
	case letter.Time.Before(r.Since):
		return NotSelected
	default:
		return Send
	}
}

// ReplayReport is what a replay did, or in a dry run would do.
type ReplayReport struct {
	Executed bool `json:"executed"`
	// Tally is nil if no message could be looked at.
	*Tally
	Notices
	// MayRepeat is how many messages the next run may send again, if this one is killed.
	MayRepeat int64 `json:"may_repeat"`

	// Targets are the topics that records go to.
	Targets []Target `json:"targets,omitempty"`
	// Unreadable counts the offsets in batches that fail their checksum.
	Unreadable int64 `json:"unreadable,omitempty"`

	// Depth and Feeders describe an error queue when the run began.
	Depth   *int64   `json:"depth,omitempty"`
	Feeders []string `json:"feeders,omitempty"`
	Survey  *Survey  `json:"survey,omitempty"`
}

func newReplayReport() *ReplayReport { return &ReplayReport{Tally: newTally(), Notices: noNotices()} }

// nextCount returns the value of ReplaysHeader for one more replay.
func nextCount(current string) int64 {
	n, _ := strconv.ParseInt(current, 10, 31) // a header that is absent, or not a number, counts as none
	return max(n, 0) + 1
}
