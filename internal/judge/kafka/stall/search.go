package stall

import (
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
)

// search is the state of the search for a culprit in one wait's own partition.
type search struct {
	result *culprit.Result // nil until a search was asked for
	// fromMark is true for a position without a commit, once the log's first records have been cleared.
	// The consumer may have started at the latest offset, and be stuck on a new record.
	fromMark bool
}

// blame is the evidence that a wait is judged by. It may come from another partition of the same consumer.
type blame struct {
	evidence *culprit.Evidence
	// inLastBatch is true if the evidence is strong, and the consumer has reached that record.
	inLastBatch bool
}

func (b blame) rank() int {
	switch {
	case b.inLastBatch:
		return 3
	case b.evidence.IsStrong():
		return 2
	case b.evidence != nil:
		return 1
	default:
		return 0
	}
}

// searchForCulprits asks about the waits that are about to be judged, and takes in what is known so far.
func (h *History) searchForCulprits() {
	if h.settings.Searcher == nil {
		return
	}
	var running, stopped []place
	for _, p := range h.waiting {
		if !h.worthSearching(p) {
			continue
		}
		if p.state() == NoConsumer {
			stopped = append(stopped, p)
		} else {
			running = append(running, p)
		}
	}
	places := slices.Concat(running, stopped)
	requests := make([]culprit.Request, len(places))
	for i, p := range places {
		from := p.offset()
		if p.wait().search.fromMark {
			from = max(from, p.mark)
		}
		requests[i].Position = culprit.Position{Topic: p.topic.name, TopicID: p.topic.log.id, Partition: p.partition, Offset: from}
		requests[i].Log = p.log.now
	}
	for i, result := range h.settings.Searcher.Search(requests) {
		h.takeResult(places[i], result)
	}
}

// worthSearching leaves out a commit outside the log, where no record is at fault, and a slow consumer early in its usual pause.
func (h *History) worthSearching(p place) bool {
	w := p.wait()
	if w.probe.queued() || w.probe.state == passingMarkers || p.outsideLog() || p.abandoned() || h.retryNotDue(p) {
		return false
	}
	return h.settings.Audit || !p.owned() || w.search.result != nil || w.clock.elapsed >= p.usualPause()-p.stallAfter()/2
}

func (h *History) takeResult(p place, result culprit.Result) {
	s := &p.wait().search
	// The searcher starts again for a position that one poll could not ask about. What it had found still holds.
	if s.result != nil && len(result.Culprits) == 0 && result.State != culprit.Done {
		result.Culprits = s.result.Culprits
	}
	result.Culprits = slices.DeleteFunc(slices.Clone(result.Culprits), func(e culprit.Evidence) bool { return h.deadLettered(p, e.Offset) })
	s.result = &result

	firstBatchCompared := result.State == culprit.Done || result.Waiting >= leastLastBatch
	if !p.committed && !s.fromMark && firstBatchCompared && !p.onlyOldRecords() && p.mark-p.offset() >= leastLastBatch && !p.ownBlame().inLastBatch {
		s.fromMark, s.result = true, &culprit.Result{}
	}
}

// ownBlame returns the best evidence in the position's own partition.
func (p place) ownBlame() blame {
	var best blame
	result := p.wait().search.result
	if result == nil || p.outsideLog() {
		return best
	}
	for i := range result.Culprits {
		evidence := &result.Culprits[i]
		if next := (blame{evidence, evidence.IsStrong() && p.inLastBatch(evidence)}); next.rank() > best.rank() {
			best = next
		}
	}
	return best
}

// inLastBatch reports whether the consumer can have reached a record.
func (p place) inLastBatch(e *culprit.Evidence) bool {
	left := p.still.departure
	switch {
	case !p.committed && p.log.now.Start > p.mark:
		// Retention has removed the records at which the consumer began, so nothing says which batch it is in.
		return false
	case e.Behind < 0:
		// The record just before the commit. librdkafka commits ahead of the application, briskly and when it closes.
		// A commit that somebody has moved past a bad record by hand looks the same, but shows neither sign.
		return p.owned() && p.group.habitIn(p.topic).Brisk() || !p.owned() && left.memberSeen
	case p.owned():
		return int64(e.Behind) < p.topic.lastBatch()
	case e.Offset >= left.logEnd:
		return false
	case left.memberSeen:
		// A member that ran for long without a commit is well past the records that were there before it.
		passed := !p.committed && !left.brief && e.Offset < p.mark
		return int64(e.Behind) < p.topic.lastBatch() && !passed
	default:
		// Nobody saw the consumer go, so it takes a culprit at the very commit to tell a death from a stop.
		return e.Behind == 0 || e.Offset == p.wait().probe.offset
	}
}

// assignBlame gives each wait its evidence. A consumer that fails in one partition stops committing in all,
// so a strong culprit also explains the other waits of the same member, or all waits of a group without members.
func (h *History) assignBlame() {
	type consumer struct {
		group  *group
		member string
	}
	consumerOf := func(p place) (consumer, bool) {
		if !p.owned() {
			return consumer{group: p.group}, !p.abandoned()
		}
		owner := p.wait().attendance.lastOwner()
		return consumer{p.group, owner}, owner != ""
	}
	strongest := map[consumer]blame{}
	for _, p := range h.waiting {
		own := p.ownBlame()
		p.wait().blame = own
		if c, known := consumerOf(p); known && own.evidence.IsStrong() && own.rank() > strongest[c].rank() {
			strongest[c] = own
		}
	}
	for _, p := range h.waiting {
		if c, known := consumerOf(p); known && !p.outsideLog() && !p.onlyOldRecords() && strongest[c].rank() > p.wait().blame.rank() {
			p.wait().blame = strongest[c]
		}
	}
}
