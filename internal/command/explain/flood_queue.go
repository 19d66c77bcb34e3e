package explain

import (
	"fmt"
	"io"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// The budget of explain --queue. The broker holds all the messages in memory at once, and sends their headers in one answer.
const (
	maxSortedMessages    = 20_000
	maxSortedHeaderBytes = 32 << 20
	maxSortedBodyBytes   = 256 << 20
)

// MessagesToSort returns how many messages the budget allows, going by the size of the first few.
func MessagesToSort(first []snapshot.Peeked) int {
	var headers, body int64 = 1, 1
	for _, m := range first {
		headers, body = max(headers, int64(m.HeaderBytes)), max(body, m.BodyBytes)
	}
	return max(len(first), int(min(maxSortedMessages, maxSortedHeaderBytes/headers, maxSortedBodyBytes/body)))
}

// QueueLook is what a look at the head of an error queue showed.
type QueueLook struct {
	Queue string
	// Messages are the oldest, and Depth is how many the queue holds in all.
	Messages []snapshot.Peeked
	Depth    int64
	// Asked is how many were asked for. Fewer Messages than that are all that the queue holds.
	Asked int
	Route flood.Router
}

// Sort groups the messages that failed at or after since, and those that do not say when they failed.
func (look QueueLook) Sort(since time.Time, replay ReplayLine) *Flood {
	var sorter flood.Sorter
	f := &Flood{}
	untimed, sourceTimes := 0, false
	for _, message := range look.Messages {
		letter := flood.OfMessage(message, look.Queue, look.Route)
		if sourceTimes = sourceTimes || letter.SourceTime; letter.Time.IsZero() {
			untimed++
		} else if letter.Time.Before(since) {
			continue
		}
		f.Read++
		sorter.Add(letter)
	}
	f.setGroups(&sorter, replay)

	seen := int64(len(look.Messages))
	f.Coverage = fmt.Sprintf("Read all %s that are ready.", phrase.Count(seen, "message"))
	if f.Sampled = len(look.Messages) == look.Asked && look.Depth > seen; f.Sampled {
		f.Coverage = fmt.Sprintf("Read only the oldest %s, which is the budget, so the newest %s may have failed for other reasons. A dry run of replay sorts them all.",
			phrase.Count(seen, "message"), phrase.Count(look.Depth-seen, "message"))
	}
	if since.IsZero() {
		return f
	}
	f.Coverage += fmt.Sprintf(" Counted are the %d since %s.", f.Read, clock(since))
	if untimed > 0 {
		f.Warnings = append(f.Warnings, fmt.Sprintf("no time of failure is noted in %s, so --since leaves none of those out.", phrase.Count(untimed, "message")))
	}
	if sourceTimes {
		f.Warnings = append(f.Warnings, flood.SourceTimeWarning)
	}
	return f
}

// Unsorted is the answer for an error queue whose messages were not looked at.
func Unsorted(why string, replay ReplayLine) *Flood {
	return &Flood{Sampled: true, Groups: []FloodGroup{}, Coverage: why, replayAll: replay.command(flood.Group{})}
}

// ToSurvey is the answer for a quorum queue at which no look is safe.
func ToSurvey(replay ReplayLine) *Flood {
	f := Unsorted("They cannot be sorted without a look. A survey sorts and weighs them, by copying each to the queue's tail. It is a dry run until you add --execute.", replay)
	f.Survey = f.replayAll + " --survey"
	return f
}

// Write prints the groups and the advice, as a section of explain --queue.
func (f *Flood) Write(out io.Writer) {
	w := phrase.Lines{Out: out}
	w.Say("")
	w.Say("Why they failed")
	f.writeGroups(w)
	if f.Survey != "" {
		w.Say("    %s", f.Survey)
	}
	f.writeAdvice(w)
	if f.replayAll != "" {
		w.Say("Once the cause is mended, this sends them back. It is a dry run until you add --execute.")
		w.Say("    %s", f.replayAll)
	}
}
