package queuewatch

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// DueLooks returns the queues whose consumers should be read now, those that have waited longest first. A healthy queue is never due.
func (t *Tracker) DueLooks(verdicts []Verdict) []*Verdict {
	var due []*Verdict
	lastLook := map[*Verdict]time.Time{}
	for i := range verdicts {
		if v := &verdicts[i]; v.Flow != nil {
			if last, isDue := t.queues[v.QueueID].flow.LookDue(); isDue {
				due, lastLook[v] = append(due, v), last
			}
		}
	}
	slices.SortStableFunc(due, func(a, b *Verdict) int { return lastLook[a].Compare(lastLook[b]) })
	return due
}

// Looked records the channels that consume a queue. ok is false if they could not be read. The next verdict rests on them.
func (t *Tracker) Looked(id snapshot.QueueID, holders []snapshot.Holder, ok bool) {
	t.queues[id].flow.Looked(holders, ok)
}
