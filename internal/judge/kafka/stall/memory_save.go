package stall

import (
	"iter"
	"maps"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// GroupsInAPart keeps a memory's parts small. A copy of all groups would be a third of the exporter's heap.
const GroupsInAPart = 100

// Memory returns all that the verdicts rest on, with what was recalled and could not be read yet. The groups come in parts of
// their own, each of which is valid until the next. Use them between polls.
func (h *History) Memory() (head Memory, groups iter.Seq[Memory]) {
	head.At = momentOf(h.now.ended)
	for _, name := range slices.Sorted(maps.Keys(h.logs)) {
		head.Logs = append(head.Logs, h.logs[name].save(name))
	}
	return head, func(yield func(Memory) bool) {
		var part Memory
		for names := range slices.Chunk(slices.Sorted(maps.Keys(h.groups)), GroupsInAPart) {
			part.Groups = resized(part.Groups, len(names))
			for i, name := range names {
				part.Groups[i] = h.saveGroup(h.groups[name], part.Groups[i].Topics)
			}
			if !yield(part) {
				return
			}
		}
	}
}

// resized returns a list of a length, in the memory of an old one if that has room. It may still hold the old elements.
func resized[T savedGroup | savedTopic | savedPosition](old []T, length int) []T {
	return slices.Grow(old[:0], length)[:length]
}

func (p *partitionLog) latest() snapshot.Log {
	if p.now.Read {
		return p.now
	}
	return p.before
}

func (t *topicLog) save(name string) savedLog {
	saved := savedLog{Topic: name, ID: slices.Clone(t.id[:]), Partitions: make([]savedPartition, len(t.partitions))}
	for i := range t.partitions {
		p := &t.partitions[i]
		log := p.latest()
		saved.Partitions[i] = savedPartition{NeverRead: !log.Read, Start: log.Start, End: log.End, Held: log.End - log.Stable, Trimming: p.trimming}
		if log.Stable < log.End {
			saved.Partitions[i].OpenSince = momentOf(p.openSince)
		}
	}
	return saved
}

func (h *History) saveGroup(g *group, reused []savedTopic) savedGroup {
	saved := savedGroup{
		Name: g.seen.Name, Type: g.seen.Type, MetAt: momentOf(g.metAt), ReadAt: momentOf(g.readAt),
		Working: g.working, OnlyReads: momentOf(g.onlyReadsSince), CannotCommit: g.seen.CannotCommit, Members: g.members.save(g.readIn), Habit: g.habit.Save(),
	}
	if g.unplaced != nil {
		saved.UnplacedSince, saved.UnplacedCrashes = momentOf(g.unplaced.since), g.unplaced.crashes.save()
	}
	reused = resized(reused, len(g.topics))
	saved.Topics = reused[:0]
	for _, t := range g.topics {
		if h.logs[t.name] == t.log {
			saved.Topics = append(saved.Topics, t.save(g, &reused[len(saved.Topics)]))
		}
	}
	return saved
}

// save keeps the members that have left since the logs were last read. No wait has counted them yet, so the next exporter must see them go.
func (m *membership) save(logsReadIn int32) savedMembers {
	members, live := m.current, m.live
	if m.lastLeavePoll > logsReadIn {
		members, live = slices.Concat(members, m.lastLeft), true
	}
	saved := savedMembers{
		Current: make([]savedMember, len(members)), Epoch: m.epoch, Live: live, EverLive: m.everLive,
		LastJoin: momentOf(m.lastJoin), LastLeave: momentOf(m.lastLeave), CommitsAlone: m.commitsAlone,
	}
	for i, one := range members {
		saved.Current[i] = savedMember{one.id, momentOf(one.firstSeenAt), momentOf(one.lastCommit)}
	}
	return saved
}

func (r Rule) save() savedRule {
	return savedRule{millisOf(r.StallAfter), r.Exact, r.ToleratedLag, r.AlwaysOn}
}

func (r sizeRange) save() savedSizes {
	return savedSizes{r.count, r.smallest, r.largest, r.smallestTotal, r.divisor, r.paused}
}

func (c crashes) save() savedCrashes {
	return savedCrashes{c.count, c.brief, momentOf(c.last), c.evicted}
}

func (t *topic) save(g *group, reused *savedTopic) savedTopic {
	saved := savedTopic{
		Name: t.name, Rule: t.rule.save(), Habit: t.habit.Save(), Sizes: [2]savedSizes{t.sizes.recent.save(), t.sizes.earlier.save()},
		Ending: t.ending, LastCommit: momentOf(t.lastCommit), LossAt: momentOf(t.lossAt), BacklogAge: t.backlogAge,
		Interest: t.interest, SubscribedAt: momentOf(t.subscribedAt), Successor: t.successor,
		Positions: resized(reused.Positions, len(t.positions)), Lags: reused.Lags[:0],
	}
	var next int32
	for i := range t.positions {
		p := t.place(g, i)
		end := p.log.latest().End
		saved.Positions[i] = savedPosition{Skip: p.partition - next, Lag: end - p.mark, Uncommitted: !p.committed, NeverRead: p.readIn == 0, Onset: p.onset}
		if p.still != nil {
			saved.Positions[i].Still = p.still.save(end)
		}
		next = p.partition + 1
	}
	if !slices.ContainsFunc(saved.Positions, func(p savedPosition) bool { return p != plainPosition(p.Lag) }) {
		for _, p := range saved.Positions {
			saved.Lags = append(saved.Lags, p.Lag)
		}
		saved.Positions = saved.Positions[:0]
	}
	return saved
}

func (s *standstill) save(end int64) *savedStandstill {
	saved := &savedStandstill{Clear: s.clear, BeyondEnd: s.beyondEnd, OldRecordsCount: s.oldRecordsCount, Skipped: s.skipped}
	if d := s.departure; d != (departure{}) {
		saved.Departure = &savedDeparture{momentOf(d.at), end - d.logEnd, d.memberSeen, d.brief, d.outsideLog}
	}
	if s.wait != nil {
		saved.Wait = s.wait.save(end)
	}
	return saved
}

func (w *wait) save(end int64) *savedWait {
	c, a := &w.clock, &w.attendance
	saved := &savedWait{
		Cause: w.state, Paged: w.paged, Onset: w.onset,

		Since: momentOf(c.since), Began: momentOf(c.began), Elapsed: millisOf(c.elapsed),
		RecordArrived: millisOf(c.recordArrived), LagAboveOne: millisOf(c.lagAboveOne), BatchFilled: millisOf(c.batchFilled),
		Unseen: millisOf(c.unseen), Paused: millisOf(c.paused),

		Owners: slices.Clone(a.owners), SilentStaticOwner: a.silentStaticOwner, EverOwned: a.everOwned,
		FirstOwnedAt: millisOf(a.firstOwnedAt), LastOwnedAt: millisOf(a.lastOwnedAt), OwnedSince: millisOf(a.ownedSince),
		SteadySince: millisOf(a.steadySince), ReadingsUnowned: a.readingsUnowned, Crashes: a.crashes.save(),

		ProbeFailures: min(w.probe.failures, failuresToGiveUp), Unprobeable: w.probe.state == unreadable,
	}
	for _, g := range c.growths {
		saved.Growths = append(saved.Growths, savedGrowth{millisOf(g.at), end - g.previousEnd})
	}
	if found := w.probe; found.sawRecord {
		saved.Record = &savedRecord{end - found.offset, found.aloneUntil, momentOf(found.recordTime), momentOf(found.dueAt)}
	}
	if result := w.search.result; result != nil {
		saved.Search = &savedSearch{FromMark: w.search.fromMark}
		if w.search.best != nil {
			saved.Search.Culprit, saved.Search.Earlier, saved.Search.Waiting, saved.Search.Next = new(*w.search.best), result.Earlier, result.Waiting, end-result.Next
		}
	}
	return saved
}
