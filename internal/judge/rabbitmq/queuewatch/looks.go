package queuewatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// DueLooks returns the queues whose consumers should be read now, those that have waited longest first.
// A healthy queue is never due. A healthy stream can be, so streams come last.
func (t *Tracker) DueLooks(verdicts []Verdict) []*Verdict {
	var due []*Verdict
	lastLook := map[*Verdict]time.Time{}
	for i := range verdicts {
		if v := &verdicts[i]; v.Flow != nil {
			h := t.queues[v.QueueID]
			if last, isDue := h.flow.LookDue(); isDue || h.mayBeSource && t.now.Sub(last) >= h.stallAfter {
				due, lastLook[v] = append(due, v), last
			}
		}
	}
	rank := map[snapshot.QueueType]int{snapshot.Stream: 1}
	slices.SortStableFunc(due, func(a, b *Verdict) int { return cmp.Or(rank[a.Type]-rank[b.Type], lastLook[a].Compare(lastLook[b])) })
	return due
}

// Looked records the channels that consume a queue. ok is false if they could not be read. The next verdict rests on them.
func (t *Tracker) Looked(id snapshot.QueueID, holders []snapshot.Holder, ok bool) {
	h := t.queues[id]
	h.flow.Looked(holders, ok)
	h.consumersPublish = slices.ContainsFunc(holders, func(c snapshot.Holder) bool { return c.Figures != nil && c.Figures.Published > 0 })
}
