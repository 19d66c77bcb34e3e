package stall

import (
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Judge moves each wait to its next state, and gives the verdicts on the last snapshot.
// answers holds one for each of Probes, or is nil if probes are switched off.
func (h *History) Judge(answers []snapshot.Fetched) Verdicts {
	h.takeAnswers(answers)
	for _, p := range h.waiting {
		h.followTraces(p)
	}
	h.waiting = slices.DeleteFunc(h.waiting, func(p place) bool { return p.wait() == nil })
	h.findSuccessors()
	h.searchForCulprits()
	h.assignBlame()
	for _, p := range h.waiting {
		w := p.wait()
		w.state = nextState(p)
		w.paged = w.paged || w.state.Pages()
		p.learnOnlyReads(h.now)
	}
	return h.verdicts()
}

// verdicts and the functions below it only report. They change nothing in the history.
func (h *History) verdicts() Verdicts {
	out := Verdicts{Complete: h.now.whole && h.before.whole, Transactions: h.transactions(), Groups: make([]Group, len(h.current))}
	count := 0
	for _, g := range h.current {
		count += len(g.topics)
	}
	topics := make([]Topic, 0, count)
	for i, g := range h.current {
		first := len(topics)
		for _, t := range g.topics {
			if !t.unreadable && len(t.positions) > 0 {
				topics = append(topics, h.topicVerdict(g, t))
			}
		}
		out.Groups[i] = Group{
			Name: g.seen.Name, Type: g.seen.Type, State: g.seen.State, Described: g.seen.Described, Members: len(g.seen.Members),
			Idle: g.idle(), Mirror: g.mirror(), Connector: g.seen.Connector, Rewinds: g.rewinds, Topics: slices.Clip(topics[first:]),
		}
	}
	return out
}

// undecided counts the partitions that may have been stalled since before the exporter met them. An audit reports them as suspects instead.
func (h *History) undecided(g *group, t *topic) int {
	if h.settings.Audit || g.idleIn(t) || t.abandoned() {
		return 0
	}
	count := 0
	for i := range t.positions {
		p := t.place(g, i)
		if w := p.wait(); w != nil {
			if w.onset == unwatched && w.clock.elapsed < p.stallAfter() {
				count++
			}
		} else if p.onset == unwatched && p.committed && p.log.now.Read && p.backlog() {
			count++
		}
	}
	return count
}

func (h *History) topicVerdict(g *group, t *topic) Topic {
	out := Topic{
		Name: t.name, Rule: t.rule, Patience: g.patienceIn(t), Outlook: g.outlookIn(t), Abandoned: t.abandoned(), Idle: g.idleIn(t),
		Undecided: h.undecided(g, t), LossAt: t.lossAt, ReplacedBy: t.successor, Watched: len(t.positions),
	}
	if !h.settings.Brief {
		out.Partitions = make([]Partition, 0, len(t.positions))
	}
	allRead := true
	for i, seen := range t.seen {
		p := t.place(g, i)
		verdict := h.partitionVerdict(p, seen)
		if lag, known := verdict.Lag(); known {
			out.HasLag, out.Lag = true, out.Lag+lag
		}
		allRead = allRead && verdict.LogRead
		out.Stalled = out.Stalled || verdict.Stalled() && verdict.Stall.Cause != Slow
		out.Notable = out.Notable || verdict.Notable()
		out.RetryNotDue = out.RetryNotDue || h.retryNotDue(p)
		if verdict.LogRead && p.drained() {
			out.Drained = append(out.Drained, p.partition)
		}
		if !h.settings.Brief || verdict.Notable() {
			out.Partitions = append(out.Partitions, verdict)
		}
	}
	out.HasLag, out.PartlyRead = out.HasLag && allRead, !allRead
	out.Idle = out.Idle || t.successor != "" && !out.Stalled
	return out
}

func (h *History) partitionVerdict(p place, seen snapshot.Position) Partition {
	out := Partition{Index: seen.Partition, Committed: seen.Committed && !p.odd.raised, Commit: seen.Commit}
	if p.readIn != h.now.number {
		return out
	}
	out.LogRead, out.Offset, out.End, out.Lost, out.lag = true, p.offset(), p.log.now.End, p.lost(), p.lag()
	if p.topic.abandoned() && p.state() == Watching || h.retryNotDue(p) {
		return out
	}
	out.Waiting = p.unchanged && p.backlog()
	if p.state() != Watching || h.suspect(p) || p.connectorFailed() && p.wait() != nil {
		out.Stall = p.stall(p.group.seen.Owner(seen))
	}
	return out
}

// suspect reports whether records have waited for a whole audit, which is too short for a verdict.
func (h *History) suspect(p place) bool {
	w := p.wait()
	return h.settings.Audit && w != nil && w.clock.began.Equal(h.firstPoll) && w.probe.state != passingMarkers && w.waited() > 0 &&
		!p.group.seen.CannotCommit
}

func (p place) stall(owner *snapshot.Member) *Stall {
	w := p.wait()
	out := &Stall{
		Cause: w.state, Verified: w.probe.sawRecord, Since: w.clock.since, Waited: w.waited(), StartUnknown: w.onset == unwatched, Lags: w.lags,
		Owner: owner, Memberless: p.memberless(), MayBePaused: p.mayBePaused(), Crashes: w.attendance.crashes.count, Evicted: w.attendance.crashes.evicted,
		Patience: p.patience(), PatienceEndsIn: p.patienceEndsIn(), Excuse: p.excuse(), UsualCommit: p.unfilledBatch(),
		Culprit: w.blame.evidence, CulpritInLastBatch: w.blame.inLastBatch, Search: w.search.result,
	}
	if w.probe.queued() {
		out.Excuse = ProbeQueued
	}
	if w.probe.state == recordFound {
		out.RecordTime = w.probe.recordTime
	}
	return out
}
