package deadletter

import (
	"cmp"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	maxClasses = 20
	// UnknownClass counts the dead letters whose headers name no exception.
	UnknownClass = "unknown"
	otherClass   = "other"
)

// Exception counts the sampled dead letters of one class.
type Exception struct {
	Class string
	Count int64
}

// Surge is the latest sharp rise in a topic's dead letters: during a flood, the flood itself.
// Yesterday's flood, and the trickle before this one, say nothing about what has gone wrong now.
type Surge struct {
	Since time.Time // zero if no dead letter has arrived yet
	// Earliest is no later than the timestamp of any dead letter that was read since then. Connect's keep that of their record.
	Earliest time.Time
	// Exception is the commonest class since then, within the last RecentWindow. It is "" if no header named one.
	Exception string
	Source    string // likewise, the commonest source topic
}

// classHistory holds the exception classes and the sources of the last RecentWindow, poll by poll.
type classHistory struct {
	polls                       []pollClasses
	thisPoll                    pollClasses
	surgeSince                  time.Time
	surgeEarliest, pollEarliest time.Time
}

type pollClasses struct {
	at               time.Time
	classes, sources map[string]int64
}

func (h *classHistory) add(class, source string, at time.Time) {
	h.pollEarliest = earlier(h.pollEarliest, at)
	if h.thisPoll.classes == nil {
		h.thisPoll = pollClasses{classes: map[string]int64{}, sources: map[string]int64{}}
	}
	countClass(h.thisPoll.classes, class)
	h.thisPoll.sources[source]++
}

// endPoll takes the topic's totals without and with this poll. A surge begins with a poll
// that shows four times the pace of the minute before, and doubles the count of the last minute.
func (h *classHistory) endPoll(at time.Time, before, now snapshot.Trail) {
	if h.thisPoll.at = at; h.thisPoll.classes != nil {
		h.polls, h.thisPoll = append(h.polls, h.thisPoll), pollClasses{}
	}
	h.polls = slices.DeleteFunc(h.polls, func(p pollClasses) bool { return at.Sub(p.at) >= RecentWindow })
	earliest := h.pollEarliest
	if h.surgeEarliest, h.pollEarliest = earlier(h.surgeEarliest, earliest), (time.Time{}); len(before) == 0 {
		return
	}
	last, usual := before[len(before)-1], before.Rise(time.Minute)
	// Until a minute has been watched, the minute before is only what there is of it.
	usualPace := usual / min(1, max(last.At.Sub(before[0].At), time.Millisecond).Minutes())
	arrived := now[len(now)-1].Value - last.Value
	if arrived > 4*usualPace*at.Sub(last.At).Minutes() && now.Rise(time.Minute) > 2*usual {
		h.surgeSince, h.surgeEarliest = last.At, earlier(last.At, earliest)
	}
}

// earlier passes over a zero time.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// since sums up the polls after a time.
func (h *classHistory) since(start time.Time) Surge {
	classes, sources := map[string]int64{}, map[string]int64{}
	for _, poll := range h.polls {
		if !poll.at.After(start) {
			continue
		}
		for class, count := range poll.classes {
			classes[class] += count
		}
		for source, count := range poll.sources {
			sources[source] += count
		}
	}
	out := Surge{Since: start, Exception: commonest(classes), Source: commonest(sources)}
	if out.Exception == UnknownClass || out.Exception == otherClass {
		out.Exception = ""
	}
	return out
}

func commonest(counts map[string]int64) (top string) {
	for name, count := range counts {
		if count > counts[top] || count == counts[top] && name < top {
			top = name
		}
	}
	return top
}

// countClass bounds the classes, because they become label values.
func countClass(counts map[string]int64, class string) {
	if _, known := counts[class]; !known && len(counts) >= maxClasses {
		class = otherClass
	}
	counts[class]++
}

func ranked(counts map[string]int64) []Exception {
	var out []Exception
	for class, count := range counts {
		out = append(out, Exception{class, count})
	}
	slices.SortFunc(out, func(a, b Exception) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Class, b.Class)) })
	return out
}
