package stall

import (
	"cmp"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// A group without commits is either a new consumer that fails from its start, or a reader that keeps its place elsewhere.
// The rules that tell the two apart are here.

func (p place) neverCommits() bool { return !p.group.hasCommits && !p.topic.rule.Exact }

// onlyOldRecords reports whether a position without a commit has had no record since its mark.
func (p place) onlyOldRecords() bool { return !p.committed && p.log.now.Stable <= p.mark }

// moveMark excuses a position without a commit from the records that a consumer that starts at the latest offset would not read.
func (p place) moveMark(seen snapshot.Position) {
	w, members := p.wait(), &p.group.members
	// Consumers take up to five minutes to notice a new partition.
	awaitsAssignment := seen.OwnerNumber == 0 && w == nil && p.group.seen.Described && p.group.seen.State == snapshot.StableState
	switch {
	case !p.unchanged || p.group.idleIn(p.topic) || awaitsAssignment:
		p.mark, p.still = p.log.now.End, nil
	case w == nil || w.state.Pages():
	case w.state == NoConsumer && members.live && !members.wasLive:
		p.mark = p.log.now.End
	case p.owned() && w.attendance.readingsUnowned == 0 && w.clock.elapsed-w.attendance.steadySince >= p.stallAfter():
		p.still.oldRecordsCount = false // this member has lived, so the old records kill nobody
	}
}

// crashMemory is how long a crash counts if no other follows. Each run of a short job that never commits looks like one.
// But a job waits for its schedule, while a consumer that has crashed is at first restarted within seconds.
func (p place) crashMemory() time.Duration {
	if p.neverCommits() && !p.state().Pages() {
		return p.stallAfter()
	}
	return quietFactor * p.stallAfter()
}

// learnOnlyReads notes a live consumer that has left records waiting with no commit at all, though none is to blame.
func (p place) learnOnlyReads(now poll) {
	w := p.wait()
	if w.state == Slow && p.owned() && p.neverCommits() && comparedFirstBatch(w.search.result) && !w.blame.inLastBatch {
		p.group.onlyReadsSince = cmp.Or(p.group.onlyReadsSince, now.ended)
	}
}

// readsPast reports whether a reader that keeps its offsets elsewhere shows nothing against a record.
// Its lack of a commit does not. Only a death soon after the record was written, or soon after its own start, does.
// A record from before it showed itself to be such a reader may be the very reason that it has not committed.
func (p place) readsPast(e *culprit.Evidence) bool {
	left, since := p.still.departure, p.group.onlyReadsSince
	died := !p.owned() && (left.brief || left.at.Sub(e.Since) <= p.stallAfter())
	return !since.IsZero() && e.Since.After(since) && p.neverCommits() && !died && !p.state().Pages()
}

// outlivesDeletion is true for a consumer that may have died on its first record. Within ten minutes a broker deletes an
// empty group that has no commits, which must neither end the page nor wipe the count of a slow crash loop.
func (g *group) outlivesDeletion(absentFor time.Duration) bool {
	if g.hasCommits {
		return false
	}
	for p := range g.waits {
		w := p.wait()
		mayPage := w.attendance.crashes.brief > 0 || w.state == Watching
		if w.state.Pages() && absentFor < outliveFactor*p.stallAfter() || mayPage && absentFor < quietFactor*p.stallAfter() {
			return true
		}
	}
	return false
}
