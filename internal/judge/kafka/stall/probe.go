package stall

import (
	"cmp"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// probeState says what fetching from the commit has shown.
type probeState int8

const (
	notProbed probeState = iota
	// passingMarkers means that probes have met only transaction markers and aborted records, and have not reached the end.
	passingMarkers
	recordFound
	// unreadable means that probes are switched off, are not permitted, or keep failing. The wait is then judged by its lag.
	unreadable
)

// failuresToGiveUp is how many probes must fail before a wait is judged without one. Probing goes on all the same.
const failuresToGiveUp = 3

// probeAnswer is what probes have found out about one wait.
type probeAnswer struct {
	state probeState
	// sawRecord stays true when retention removes the record that was found.
	sawRecord bool
	offset    int64
	// aloneUntil is where the log ended, if the record is at the very commit and no other followed it. Otherwise it is 0.
	aloneUntil int64
	recordTime time.Time // zero if the record is not the first that the group would read
	dueAt      time.Time // zero unless the record is a retry
	failures   int
	lastPoll   int32 // the last poll in which a probe was sent
}

// queued reports whether the wait still needs a probe before it may page.
func (a *probeAnswer) queued() bool { return a.state == notProbed && !a.sawRecord }

// surelyOwes reports whether the offsets hold a record that the consumer should take now. Where they cannot be read,
// they may be retries that are not due. Or they may be the end of a quiet log, which a healthy consumer need not commit:
// aborted transactions, or records that it has dead-lettered. So the log must have grown on since the lag rose above 1.
func (p place) surelyOwes() bool {
	w := p.wait()
	if w.probe.state != unreadable || w.probe.sawRecord {
		return true
	}
	never := func(string) bool { return false }
	i := slices.IndexFunc(w.clock.growths, func(g growth) bool { return g.at > w.clock.lagAboveOne })
	if i < 0 || framework.TopicName(p.topic.name, never, never).Kind == framework.Retry {
		return false
	}
	// Records that came long after the wait began get a patience of their own.
	grew := w.clock.growths[i].at
	return grew-w.clock.lagAboveOne <= p.leadTime() || w.waitedSince(grew) >= p.patience()
}

// probe is one fetch, and the waits that it will answer.
type probe struct {
	fetch  snapshot.Fetch
	places []place
	turn   int // the earliest of its places' turns
}

// Probes returns the fetches that would tell markers from records. Groups that stand at the same offset share one.
// A poll's budget may not reach them all, so those that were tried longest ago come first, and among them one of each group.
func (h *History) Probes() []snapshot.Fetch {
	shared := map[snapshot.Fetch]*probe{}
	h.probes = nil
	for _, p := range h.waiting {
		if p.wait().probe.state == recordFound || p.givenUp() || !h.worthProbing(p) {
			continue
		}
		fetch := snapshot.Fetch{Topic: p.topic.name, Partition: p.partition, From: max(p.floor(), p.log.now.Start), Until: p.log.now.Stable, MaxRecords: 1}
		if fetch.Until-fetch.From == 2 {
			fetch.MaxRecords = 2 // one record and its transaction's marker, or two records
		}
		if shared[fetch] == nil {
			shared[fetch] = &probe{fetch: fetch, turn: p.wait().turn}
			h.probes = append(h.probes, shared[fetch])
		}
		shared[fetch].places, shared[fetch].turn = append(shared[fetch].places, p), min(shared[fetch].turn, p.wait().turn)
	}
	slices.SortStableFunc(h.probes, func(a, b *probe) int {
		wa, wb := a.places[0].wait(), b.places[0].wait()
		return cmp.Or(cmp.Compare(wa.probe.lastPoll, wb.probe.lastPoll), cmp.Compare(a.turn, b.turn), cmp.Compare(wb.clock.elapsed, wa.clock.elapsed))
	})
	fetches := make([]snapshot.Fetch, len(h.probes))
	for i, p := range h.probes {
		fetches[i] = p.fetch
	}
	return fetches
}

// worthProbing reports whether a wait has lasted long enough for a probe and a plot. Most waits end before that.
func (h *History) worthProbing(p place) bool {
	return h.settings.Audit || p.halfStalled() || p.connectorFailed()
}

func (p place) halfStalled() bool { return p.wait().clock.elapsed >= p.leadTime() }

func (h *History) takeAnswers(answers []snapshot.Fetched) {
	for i, probe := range h.probes {
		for _, p := range probe.places {
			if answers == nil {
				p.wait().probe.state = unreadable
			} else {
				h.takeAnswer(p, probe.fetch, answers[i])
			}
		}
	}
	h.probes = nil
}

func (h *History) takeAnswer(p place, fetch snapshot.Fetch, answer snapshot.Fetched) {
	w := p.wait()
	switch {
	case len(answer.Records) > 0:
		h.takeRecord(p, fetch, answer)
	case answer.Next >= fetch.Until:
		p.still.clear, p.still.wait = answer.Next, nil
	case answer.Next > fetch.From:
		p.still.clear, w.probe.state, w.probe.failures = answer.Next, passingMarkers, 0
	case answer.Problem != nil:
		w.probe.failures++
		if answer.Problem.Kind == snapshot.Permission || w.probe.failures >= failuresToGiveUp {
			w.probe.state = unreadable
		}
	default:
		return // the budget did not reach it
	}
	w.probe.lastPoll = h.now.number
}

func (h *History) takeRecord(p place, fetch snapshot.Fetch, answer snapshot.Fetched) {
	w, record := p.wait(), answer.Records[0]
	w.probe = probeAnswer{state: recordFound, sawRecord: true, offset: record.Offset, dueAt: retryDueAt(p.topic.name, record, h.now.ended)}
	if p.committed && record.Offset == p.mark && len(answer.Records) == 1 && answer.Next >= fetch.Until {
		w.probe.aloneUntil = fetch.Until
	}
	if p.topic.rule.ToleratedLag == 0 && (p.committed || p.mark <= p.offset() || fetch.From == p.offset()) {
		w.probe.recordTime = record.Time
	}
	if w.clock.dateRecord(record.Offset, h.now) {
		w.startOver()
	}
}
