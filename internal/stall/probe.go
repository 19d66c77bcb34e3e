package stall

import (
	"cmp"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// probeState says what fetching from the commit has shown.
type probeState int8

const (
	notProbed probeState = iota
	// passingMarkers means that probes have met only transaction markers and aborted records, and have not reached the end.
	passingMarkers
	recordFound
)

// probeAnswer is what probes have found out about one wait.
type probeAnswer struct {
	state probeState
	// sawRecord stays true when retention removes the record that was found.
	sawRecord  bool
	offset     int64
	recordTime time.Time // zero if the record is not the first that the group would read
	failures   int
}

// probe is one fetch, and the waits that it will answer.
type probe struct {
	fetch  snapshot.Fetch
	places []place
}

// Probes returns the fetches that would tell markers from records, most urgent first.
// Groups that stand at the same offset share one.
func (h *History) Probes() []snapshot.Fetch {
	shared := map[snapshot.Fetch]*probe{}
	h.probes = nil
	for _, g := range h.current {
		for _, t := range g.topics {
			for i := range t.positions {
				p := t.place(g, i)
				if !h.needsProbe(p) {
					continue
				}
				fetch := snapshot.Fetch{Topic: t.name, Partition: p.partition, From: p.floor(), Until: p.log.now.Stable, MaxRecords: 1}
				if shared[fetch] == nil {
					shared[fetch] = &probe{fetch: fetch}
					h.probes = append(h.probes, shared[fetch])
				}
				shared[fetch].places = append(shared[fetch].places, p)
			}
		}
	}
	// Those that keep failing go last, or they would take the budget for ever.
	slices.SortStableFunc(h.probes, func(a, b *probe) int {
		wa, wb := a.places[0].wait(), b.places[0].wait()
		return cmp.Or(cmp.Compare(wa.probe.failures, wb.probe.failures), cmp.Compare(wb.clock.elapsed, wa.clock.elapsed))
	})
	fetches := make([]snapshot.Fetch, len(h.probes))
	for i, p := range h.probes {
		fetches[i] = p.fetch
	}
	return fetches
}

func (h *History) needsProbe(p place) bool {
	w := p.wait()
	return w != nil && p.readIn == h.now.number && w.probe.state != recordFound && !p.hidden() && h.worthProbing(p)
}

// worthProbing reports whether a wait has lasted long enough for a probe and a plot. Most waits end before that.
func (h *History) worthProbing(p place) bool {
	return h.settings.Audit || p.wait().clock.elapsed >= p.group.rule.StallAfter/2
}

func (h *History) takeAnswer(p place, fetch snapshot.Fetch, answer snapshot.Fetched) {
	w := p.wait()
	switch {
	case len(answer.Records) > 0:
		record := answer.Records[0]
		w.probe.state, w.probe.offset, w.probe.sawRecord, w.probe.recordTime = recordFound, record.Offset, true, time.Time{}
		if p.group.rule.ToleratedLag == 0 && (p.committed || p.mark <= p.offset() || fetch.From == p.offset()) {
			w.probe.recordTime = record.Time
		}
		if w.clock.dateRecord(record.Offset, h.now) {
			w.state, w.attendance.fromPoll, w.attendance.newcomersLeft, w.attendance.originalMemberLeft = Watching, h.now.number, 0, false
		}
	case answer.Next >= fetch.Until:
		p.still.clear, p.still.wait = answer.Next, nil
	case answer.Next > fetch.From:
		p.still.clear, w.probe.state = answer.Next, passingMarkers
	case answer.Problem != nil:
		w.probe.state = notProbed
		w.probe.failures++
	}
}
