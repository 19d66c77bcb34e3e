package errorqueue

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Owed is the dead letters that still wait in an error queue.
type Owed struct {
	Count int64
	// Oldest is when the first of them came, and zero if there is none. If Undated is set, it was there by then.
	Oldest  time.Time
	Undated bool
	// Age is how long that one has waited. HeldAge is the same, but still counts those whose departure is not confirmed.
	Age, HeldAge time.Duration
	// TTL is the queue's, or 0 if it has none.
	TTL time.Duration
	// Lost counts those that left with nobody taking them, the last at LostAt. It starts anew once the queue has been empty.
	Lost   int64
	LostAt time.Time
	// Taken is set if the last to leave were settled or rejected by a client.
	Taken bool
}

// Deadline is when the TTL takes the oldest at the latest. It is zero if there is none.
func (o *Owed) Deadline() time.Time {
	if o.TTL == 0 || o.Count == 0 {
		return time.Time{}
	}
	return o.Oldest.Add(o.TTL)
}

const (
	// maxMarks bounds a ledger. Past it the two closest marks become one, which makes some messages older by a thirtieth of the oldest one's age at most.
	maxMarks = 64
	// Messages that a client took explain a fall of the depth for so long, and for at least so many polls.
	takenFor, takenForPolls = 6 * skew, 4
)

// ledger tells the age of the oldest message without a look. It numbers the arrivals, and takes those that have left to be the first ones.
// Arrivals are counted late, and a depth can be false for a poll, so a departure is final only once it has held for a skew.
type ledger struct {
	arrived, departed int64
	// marks say how many had arrived by a time. They start with that of the oldest message.
	marks snapshot.Trail
	// backlog is the number of the last message that was there before the first reading. datedAt is when a sample says that the first of those failed.
	backlog int64
	datedAt time.Time
	// recent covers a skew, and ends with the latest reading.
	recent []entry
	ttl    time.Duration

	// taken counts the messages that clients took, and that have not yet been seen to depart.
	taken      int64
	takenAt    time.Time
	quietPolls int
	lost       int64
	lostAt     time.Time
	wereTaken  bool
}

type entry struct {
	at                 time.Time
	messages, departed int64
}

func newLedger(at time.Time, messages int64) ledger {
	return ledger{arrived: messages, backlog: messages, marks: snapshot.Trail{{At: at, Value: float64(messages)}}}
}

// observe takes a reading, and the arrivals that it showed.
func (l *ledger) observe(r Reading, fresh int64) {
	l.ttl = 0
	if ttl := r.Limits.MessageTTL; ttl.IsSet() {
		l.ttl = time.Duration(ttl.Value) * time.Millisecond
	}
	l.arrived += fresh
	l.mark(r.At)
	l.recent = append(l.recent, entry{r.At, r.Depth.Messages, l.arrived - r.Depth.Messages})
	for len(l.recent) > 2 && r.At.Sub(l.recent[1].at) >= skew {
		l.recent = l.recent[1:]
	}
	if l.quietPolls++; r.Taken > 0 {
		l.taken, l.takenAt, l.quietPolls = l.taken+r.Taken, r.At, 0
	}
	if r.At.Sub(l.recent[0].at) >= skew {
		l.depart(r, slices.MinFunc(l.recent, func(a, b entry) int { return int(a.departed - b.departed) }).departed)
	}
	if l.quietPolls >= takenForPolls && r.At.Sub(l.takenAt) >= takenFor {
		l.taken = 0
	}
}

func (l *ledger) mark(at time.Time) {
	if n := len(l.marks); l.arrived <= l.departed || n > 0 && l.marks[n-1].Value >= float64(l.arrived) {
		return
	}
	if len(l.marks) == 0 {
		l.lost = 0
	}
	if l.marks = append(l.marks, snapshot.Point{At: at, Value: float64(l.arrived)}); len(l.marks) <= maxMarks {
		return
	}
	gap := func(i int) time.Duration { return l.marks[i+1].At.Sub(l.marks[i].At) }
	closest := 0
	for i := range len(l.marks) - 1 {
		if gap(i) < gap(closest) {
			closest = i
		}
	}
	l.marks[closest].Value = l.marks[closest+1].Value
	l.marks = slices.Delete(l.marks, closest+1, closest+2)
}

// depart makes it final that the messages up to a number have left.
func (l *ledger) depart(r Reading, upTo int64) {
	if left := upTo - l.departed; left > 0 {
		explained := min(left, l.taken)
		l.departed, l.taken, l.wereTaken = upTo, l.taken-explained, explained > 0
		if left > explained && r.Counters != nil {
			l.lost, l.lostAt = l.lost+left-explained, r.At
		}
	}
	l.marks = slices.DeleteFunc(l.marks, func(p snapshot.Point) bool { return p.Value <= float64(l.departed) })
}

// sampled dates the backlog by the failure of its first message.
func (l *ledger) sampled(first snapshot.Peeked) {
	if l.departed >= l.backlog {
		return
	}
	if l.datedAt, _ = framework.FailedAt(first.Headers); l.datedAt.IsZero() && len(first.Deaths) > 0 {
		l.datedAt = first.Deaths[0].At
	}
}

// cameAt returns when the message after a number came, or now if that has not been counted yet.
func (l *ledger) cameAt(departed int64, now time.Time) (at time.Time, undated bool) {
	at = now
	if i := slices.IndexFunc(l.marks, func(p snapshot.Point) bool { return p.Value > float64(departed) }); i >= 0 {
		at = l.marks[i].At
	}
	if undated = departed < l.backlog; undated && !l.datedAt.IsZero() && l.datedAt.Before(at) {
		at, undated = l.datedAt, false
	}
	if l.ttl > 0 && now.Sub(at) > l.ttl {
		at = now.Add(-l.ttl)
	}
	return at, undated
}

func (l *ledger) verdict() *Owed {
	now := l.recent[len(l.recent)-1]
	o := &Owed{Count: now.messages, TTL: l.ttl, Lost: l.lost, LostAt: l.lostAt, Taken: l.wereTaken}
	if o.Count > 0 {
		o.Oldest, o.Undated = l.cameAt(max(now.departed, l.departed), now.at)
		o.Age = now.at.Sub(o.Oldest)
	}
	if l.arrived > l.departed {
		held, _ := l.cameAt(l.departed, now.at)
		o.HeldAge = now.at.Sub(held)
	}
	return o
}

// savedLedger counts from the last message that has left.
type savedLedger struct {
	Marks   [][2]int64 `json:"marks"` // Unix seconds, and a number
	Backlog int64      `json:"backlog,omitempty"`
	DatedAt time.Time  `json:"dated_at,omitzero"`
	Taken   int64      `json:"taken,omitempty"`
	Lost    int64      `json:"lost,omitempty"`
	LostAt  time.Time  `json:"lost_at,omitzero"`
}

func (l *ledger) memory() *savedLedger {
	if len(l.marks) == 0 && l.lost == 0 {
		return nil
	}
	m := &savedLedger{Backlog: max(0, l.backlog-l.departed), DatedAt: l.datedAt, Taken: l.taken, Lost: l.lost, LostAt: l.lostAt}
	for _, p := range l.marks {
		m.Marks = append(m.Marks, [2]int64{p.At.Unix(), int64(p.Value) - l.departed})
	}
	return m
}

// ledger goes on at a new exporter's first reading. By then at least so many messages have come, counted as the marks are.
func (m *savedLedger) ledger(at time.Time, arrived int64) ledger {
	l := ledger{arrived: arrived}
	if m == nil {
		return l
	}
	l.backlog, l.datedAt, l.taken, l.takenAt, l.lost, l.lostAt = m.Backlog, m.DatedAt, m.Taken, at, m.Lost, m.LostAt
	for _, p := range m.Marks {
		l.marks, l.arrived = append(l.marks, snapshot.Point{At: time.Unix(p[0], 0), Value: float64(p[1])}), max(l.arrived, p[1])
	}
	return l
}
