package stall

import (
	"cmp"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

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
		return cmp.Or(cmp.Compare(wa.attempts, wb.attempts), cmp.Compare(wb.age, wa.age))
	})
	fetches := make([]snapshot.Fetch, len(h.probes))
	for i, p := range h.probes {
		fetches[i] = p.fetch
	}
	return fetches
}

func (h *History) needsProbe(p place) bool {
	w := p.wait()
	return w != nil && p.readIn == h.now.number && w.record == nil && !p.hidden() && h.ripe(p)
}

// ripe reports whether a wait has lasted long enough to be worth a probe and a plot. Most end before that.
func (h *History) ripe(p place) bool {
	return h.settings.Audit || p.wait().age >= p.group.rule.StallAfter/2
}

func (h *History) takeAnswer(p place, fetch snapshot.Fetch, answer snapshot.Fetched) {
	w := p.wait()
	switch {
	case len(answer.Records) > 0:
		record := answer.Records[0]
		w.record, w.skimming = &waitingRecord{offset: record.Offset}, false
		if p.group.rule.ToleratedLag == 0 && (p.committed || p.mark <= p.offset() || fetch.From == p.offset()) {
			w.record.time = record.Time
		}
		w.confirm(record.Offset, h.now)
	case answer.Next >= fetch.Until:
		p.still.clear, p.still.wait = answer.Next, nil
	case answer.Next > fetch.From:
		p.still.clear, w.skimming = answer.Next, true
	case answer.Problem != nil:
		w.skimming = false
		w.attempts++
	}
}
