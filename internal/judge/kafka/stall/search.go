package stall

import (
	"cmp"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
)

// search is the state of the search for a culprit in one wait's own partition.
type search struct {
	result *culprit.Result // nil until a search was asked for
	// best is the one of its culprits that the wait is judged by, or nil.
	best *culprit.Evidence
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
	var places []place
	for _, p := range h.waiting {
		if h.worthSearching(p) {
			places = append(places, p)
		}
	}
	slices.SortStableFunc(places, func(a, b place) int {
		return cmp.Or(cmp.Compare(a.searchStage(), b.searchStage()), cmp.Compare(a.wait().turn, b.wait().turn))
	})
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

// searchStage puts the waits last that a culprit already explains, and before them those that have long been stopped.
func (p place) searchStage() int {
	const open, longStopped, explained = 0, 1, 2
	switch w := p.wait(); {
	case w.blame.inLastBatch:
		return explained
	case !p.owned() && w.clock.elapsed > quietFactor*p.stallAfter():
		return longStopped
	default:
		return open
	}
}

// worthSearching leaves out a commit outside the log, where no record is at fault, and a slow consumer early in its usual pause.
func (h *History) worthSearching(p place) bool {
	w := p.wait()
	if w.probe.queued() || w.probe.state == passingMarkers || p.outsideLog() || p.givenUp() || h.retryNotDue(p) {
		return false
	}
	return h.settings.Audit || !p.owned() && !p.memberless() || w.search.result != nil || w.clock.elapsed >= p.usualPause()-p.leadTime()
}

func (h *History) takeResult(p place, result culprit.Result) {
	s := &p.wait().search
	// The search starts again after a restart, or a poll that could not ask. What it had found holds until it is that far again.
	if s.result != nil && len(s.result.Culprits) > 0 && result.State != culprit.Done && (len(result.Culprits) == 0 || result.Next < s.result.Next) {
		result.Culprits, result.Progress = s.result.Culprits, s.result.Progress
	}
	result.Culprits = slices.DeleteFunc(slices.Clone(result.Culprits), func(e culprit.Evidence) bool {
		return h.deadLettered(p, e.Offset) || e.Behind < 0 && (p.still.skipped || p.memberless())
	})
	s.result = &result

	if !p.committed && !s.fromMark && comparedFirstBatch(s.result) && !p.onlyOldRecords() && p.mark-p.offset() >= leastLastBatch && !p.ownBlame().inLastBatch {
		s.fromMark, s.result = true, &culprit.Result{}
	}
}

// ownBlame chooses the best evidence in the position's own partition.
func (p place) ownBlame() blame {
	var best blame
	s := &p.wait().search
	result := s.result
	if s.best = nil; result == nil || p.outsideLog() {
		return best
	}
	for i := range result.Culprits {
		evidence := p.withSigns(&result.Culprits[i])
		if next := (blame{evidence, evidence.IsStrong() && p.inLastBatch(evidence)}); next.rank() > best.rank() {
			best, s.best = next, &result.Culprits[i]
		}
	}
	return best
}

// withSigns lets what the consumer shows speak against an unusual record that it has reached. A member that
// leaves after it has lived with the records for stall-after did not die of them.
func (p place) withSigns(e *culprit.Evidence) *culprit.Evidence {
	w := p.wait()
	switch {
	case !p.inLastBatch(e):
		return e
	case w.state == CrashLoop || p.crashLooping():
		return e.AfterCrash()
	case p.still.departure.memberSeen && (w.state == Down || !p.owned() && w.attendance.lastOwnedAt-w.attendance.ownedSince < p.stallAfter()):
		return e.AfterDeath()
	default:
		return e
	}
}

// inLastBatch reports whether the consumer can have reached a record.
func (p place) inLastBatch(e *culprit.Evidence) bool {
	left := p.still.departure
	switch {
	case !p.committed && p.log.now.Start > p.mark:
		// Retention has removed the records at which the consumer began, so nothing says which batch it is in.
		return false
	case p.readsPast(e):
		return false
	case e.Behind < 0:
		// The record just before the commit. librdkafka commits ahead of the application, briskly and when it closes.
		// A commit that somebody has moved past a bad record by hand looks the same, but shows neither sign.
		return p.owned() && p.group.habitIn(p.topic).Brisk() || !p.owned() && left.memberSeen
	case p.owned():
		return int64(e.Behind) < p.topic.lastBatch()
	case e.Offset >= left.logEnd:
		return false
	case left.memberSeen || p.memberless() || p.connectorFailed():
		// A member that ran for long without a commit is well past the records that were there before it.
		passed := !p.committed && !left.brief && e.Offset < p.mark
		return int64(e.Behind) < p.topic.lastBatch() && !passed
	default:
		// Nobody saw the consumer go, so it takes a culprit at the very commit to tell a death from a stop.
		return e.Behind == 0 || e.Offset == p.wait().probe.offset
	}
}

func comparedFirstBatch(r *culprit.Result) bool {
	return r != nil && (r.State == culprit.Done || r.Waiting >= leastLastBatch)
}

// assignBlame gives each wait its evidence. A consumer that fails in one partition stops committing in all,
// so a strong culprit also explains the other waits of the same member, or all waits of a group without members.
func (h *History) assignBlame() {
	type consumer struct {
		group  *group
		member memberID
	}
	consumerOf := func(p place) (consumer, bool) {
		if !p.owned() {
			return consumer{group: p.group}, !p.givenUp()
		}
		owner := p.wait().attendance.lastOwner()
		return consumer{p.group, owner}, owner != 0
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
