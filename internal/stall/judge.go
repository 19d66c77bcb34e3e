package stall

import "github.com/poisonwatch/poisonwatch/internal/snapshot"

// Judge gives the verdicts on the last snapshot. answers holds one for each of Probes, or is nil if none was made.
func (h *History) Judge(answers []snapshot.Fetched) Verdicts {
	for i, answer := range answers {
		for _, p := range h.probes[i].places {
			h.takeAnswer(p, h.probes[i].fetch, answer)
		}
	}
	h.probes = nil
	out := Verdicts{Complete: h.now.whole && h.before.whole, Transactions: h.transactions(), Groups: make([]Group, len(h.current))}
	for i, g := range h.current {
		out.Groups[i] = Group{
			Name: g.seen.Name, Type: g.seen.Type, State: g.seen.State, Described: g.seen.Described, Members: len(g.seen.Members),
			Idle: g.idle(), Rewinds: g.rewinds, Rule: g.rule, Topics: make([]Topic, 0, len(g.topics)),
		}
		for _, t := range g.topics {
			if !t.unreadable && len(t.positions) > 0 {
				out.Groups[i].Topics = append(out.Groups[i].Topics, h.judgeTopic(g, t))
			}
		}
	}
	return out
}

func (h *History) judgeTopic(g *group, t *topic) Topic {
	out := Topic{Name: t.name, Abandoned: t.abandoned, LossAt: t.lossAt, Watched: len(t.positions)}
	if !h.settings.Brief {
		out.Partitions = make([]Partition, 0, len(t.positions))
	}
	allRead := true
	for i, seen := range t.seen {
		verdict := h.judgePartition(t.place(g, i), seen)
		if lag, known := verdict.Lag(); known {
			out.HasLag, out.Lag = true, out.Lag+lag
		}
		allRead = allRead && verdict.LogRead
		if !h.settings.Brief || verdict.Notable() {
			out.Partitions = append(out.Partitions, verdict)
		}
	}
	out.HasLag = out.HasLag && allRead
	return out
}

func (h *History) judgePartition(p place, seen snapshot.Position) Partition {
	out := Partition{Index: seen.Partition, Committed: seen.Committed, Commit: seen.Commit}
	if p.readIn != h.now.number {
		return out
	}
	out.LogRead, out.Offset, out.End, out.Lost = true, p.offset(), p.log.now.End, p.lost()
	if !p.hidden() {
		out.Waiting, out.Stall = p.unchanged && p.backlog(), h.judgeWait(p, seen.Owner)
	}
	return out
}

// hidden is true for a topic that the group has left, unless its only subscriber keeps coming and going.
func (p place) hidden() bool {
	return p.abandoned() && (p.wait() == nil || p.wait().attendance.newcomersLeft < crashesInALoop)
}

func (h *History) judgeWait(p place, owner *snapshot.Member) *Stall {
	w := p.wait()
	if w == nil {
		return nil
	}
	w.enter(nextState(p), h.now)
	suspect := h.settings.Audit && w.clock.firstPoll == h.firstPoll && w.probe.state != passingMarkers && w.waited() > 0
	if w.state == Watching && !suspect {
		return nil
	}
	stall := &Stall{Cause: w.state, Verified: w.probe.sawRecord, Since: w.clock.since, Waited: w.waited(), Owner: owner, Crashes: w.attendance.crashes(), Lags: w.lags}
	if w.probe.state == recordFound {
		stall.RecordTime = w.probe.recordTime
	}
	return stall
}
