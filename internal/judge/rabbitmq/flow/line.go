package flow

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/stored"
)

// line estimates when the oldest of some messages joined them, by taking those that leave to be the oldest.
// If messages overtake each other, the true one is older. It is never younger, save by a poll.
type line []cohort

// cohort is the messages that joined at one poll, or by then.
type cohort struct {
	at    time.Time
	count int64
}

// mostCohorts bounds a line. Past it, the neighbours that are closest for their age become one.
const mostCohorts = 32

// observe takes the counts of those that joined and left since the last poll, and how many there are now.
// The three are not from one moment, so it believes the least turnover that they allow.
func (l line) observe(at time.Time, joined, left, size int64) line {
	var known int64
	for _, c := range l {
		known += c.count
	}
	if joined = max(0, min(joined, size-known+left), size-known); joined > 0 {
		l = append(l, cohort{at, joined})
	}
	for left = known + joined - size; left > 0; {
		taken := min(left, l[0].count)
		if left, l[0].count = left-taken, l[0].count-taken; l[0].count == 0 {
			l = slices.Delete(l, 0, 1)
		}
	}
	if len(l) <= mostCohorts {
		return l
	}
	spread := func(i int) float64 { return float64(l[i+1].at.Sub(l[i].at)) / float64(at.Sub(l[i].at)) }
	closest := 1 // never the oldest
	for i := 2; i < len(l)-1; i++ {
		if spread(i) < spread(closest) {
			closest = i
		}
	}
	l[closest+1].count += l[closest].count
	return slices.Delete(l, closest, closest+1)
}

// oldest returns now for an empty line.
func (l line) oldest(now time.Time) time.Time {
	if len(l) == 0 {
		return now
	}
	return l[0].at
}

func (l line) save(at time.Time) (saved stored.Trail) {
	for _, c := range l {
		saved = append(saved, [2]int64{at.Sub(c.at).Milliseconds(), c.count})
	}
	return saved
}

func recallLine(saved stored.Trail, at time.Time) (l line) {
	for _, p := range saved.Trail(at, 0) {
		l = append(l, cohort{p.At, max(1, int64(p.Value))})
	}
	return l
}
