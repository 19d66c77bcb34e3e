package stall

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// keepUnread is how long a group stays in the memory without being read, as when a filter now leaves it out.
const keepUnread = 30 * 24 * time.Hour

// recalledPoll is the number of the poll that a memory stands for.
const recalledPoll = 1

// Recall seeds a new history. Call it once, before the first Observe.
//
// The memory becomes the reading of a poll before the first. So it is believed as far as any earlier reading is: a topic with
// another ID is a new topic, and a commit that has moved ends its wait. Parts that do not fit together are left out.
func (h *History) Recall(m Memory) {
	if m.At == 0 {
		return
	}
	h.now, h.awayFrom = poll{number: recalledPoll, started: m.At.time(), ended: m.At.time()}, m.At.time()
	for _, saved := range m.Logs {
		h.logs[saved.Topic] = saved.recall()
	}
	for i := range m.Groups {
		h.groups[m.Groups[i].Name] = h.recallGroup(&m.Groups[i])
	}
}

// away is how long no exporter polled before this one.
func (h *History) away() time.Duration { return max(0, h.awayUntil.Sub(h.awayFrom)) }

// resume counts the time that the exporter was away as waited. A wait whose commit turns out to have moved is dropped anyway.
func (h *History) resume() {
	h.awayUntil = h.now.started
	away := h.away()
	maps.DeleteFunc(h.groups, func(_ string, g *group) bool { return h.now.ended.Sub(g.readAt) > keepUnread })
	for _, g := range h.groups {
		g.longUnwatched = slices.ContainsFunc(g.topics, func(t *topic) bool { return away > t.rule.StallAfter })
		for p := range g.waits {
			c := &p.wait().clock
			if c.countedUntil = h.now.started; !g.seen.CannotCommit {
				c.elapsed += away
			}
		}
	}
}

func (s savedLog) recall() *topicLog {
	log := &topicLog{partitions: make([]partitionLog, len(s.Partitions))}
	copy(log.id[:], s.ID)
	for i, p := range s.Partitions {
		now := snapshot.Log{Read: !p.NeverRead, Start: p.Start, Stable: p.End - p.Held, End: p.End}
		log.partitions[i] = partitionLog{now: now, trimming: p.Trimming, openSince: p.OpenSince.time()}
	}
	return log
}

func (h *History) recallGroup(s *savedGroup) *group {
	g := &group{
		seen: &snapshot.Group{Name: s.Name, Type: s.Type, CannotCommit: s.CannotCommit}, family: familyOf(s.Name), metAt: s.MetAt.time(), readAt: s.ReadAt.time(),
		working: s.Working, onlyReadsSince: s.OnlyReads.time(), members: s.Members.recall(), habit: s.Habit.Habit(),
	}
	if s.UnplacedSince != 0 {
		g.unplaced = &unplacedCrashes{since: s.UnplacedSince.time(), crashes: s.UnplacedCrashes.recall()}
	}
	for i := range s.Topics {
		if saved := &s.Topics[i]; h.logs[saved.Name] != nil {
			t := h.recallTopic(saved, h.settings.RuleFor(s.Name, saved.Name))
			g.topics, g.hasCommits = append(g.topics, t), g.hasCommits || t.hasCommits()
		}
	}
	slices.SortFunc(g.topics, func(a, b *topic) int { return strings.Compare(a.name, b.name) })
	return g
}

func (s savedMembers) recall() membership {
	m := membership{
		epoch: s.Epoch, live: s.Live, everLive: s.EverLive, lastJoin: s.LastJoin.time(), lastLeave: s.LastLeave.time(), commitsAlone: s.CommitsAlone,
	}
	for _, one := range s.Current {
		m.current = append(m.current, member{one.ID, one.Since.time(), one.LastCommit.time()})
	}
	slices.SortFunc(m.current, func(a, b member) int { return cmp.Compare(a.id, b.id) })
	return m
}

func (s savedSizes) recall() sizeRange {
	return sizeRange{count: s.Count, smallest: s.Smallest, largest: s.Largest, smallestTotal: s.SmallestTotal, divisor: s.Divisor, paused: s.Paused}
}

func (s savedCrashes) recall() crashes { return crashes{s.Count, s.Brief, s.Last.time(), s.Evicted} }

func (h *History) recallTopic(s *savedTopic, rule Rule) *topic {
	t := &topic{
		name: s.Name, rule: rule, log: h.logs[s.Name], habit: s.Habit.Habit(), sizes: commitSizes{s.Sizes[0].recall(), s.Sizes[1].recall()},
		ending: s.Ending, lastCommit: s.LastCommit.time(), lossAt: s.LossAt.time(), backlogAge: s.BacklogAge,
		interest: s.Interest, subscribedAt: s.SubscribedAt.time(), successor: s.Successor,
	}
	positions := slices.Clip(s.Positions)
	for _, lag := range s.Lags {
		positions = append(positions, plainPosition(lag))
	}
	var next int32
	for _, saved := range positions {
		if saved.Skip < 0 || int(next)+int(saved.Skip) >= len(t.log.partitions) {
			break
		}
		partition := next + saved.Skip
		end := t.log.partitions[partition].now.End
		p := position{partition: partition, mark: end - saved.Lag, committed: !saved.Uncommitted, onset: saved.Onset, still: saved.Still.recall(end)}
		if !saved.NeverRead {
			p.readIn = h.now.number
		}
		if w := p.wait(); w != nil && s.Rule != rule.save() {
			w.state = Watching // it is judged afresh, from the same start
		}
		t.positions, t.seen = append(t.positions, p), append(t.seen, snapshot.Position{Partition: partition, Unread: true})
		if next = partition + 1; p.committed {
			t.withCommit++
		}
	}
	return t
}

func (s *savedStandstill) recall(end int64) *standstill {
	if s == nil {
		return nil
	}
	still := &standstill{clear: s.Clear, beyondEnd: s.BeyondEnd, oldRecordsCount: s.OldRecordsCount, skipped: s.Skipped}
	if d := s.Departure; d != nil {
		still.departure = departure{d.At.time(), end - d.LogEnd, d.MemberSeen, d.Brief, d.OutsideLog}
	}
	if s.Wait != nil {
		still.wait = s.Wait.recall(end)
	}
	return still
}

func (s *savedWait) recall(end int64) *wait {
	w := &wait{
		state: s.Cause, paged: s.Paged, onset: s.Onset,
		probe: probeAnswer{failures: s.ProbeFailures},
		clock: clock{
			since: s.Since.time(), began: s.Began.time(), elapsed: s.Elapsed.duration(),
			recordArrived: s.RecordArrived.duration(), lagAboveOne: s.LagAboveOne.duration(), batchFilled: s.BatchFilled.duration(),
			unseen: s.Unseen.duration(), paused: s.Paused.duration(),
		},
		attendance: attendance{
			owners: slices.Clone(s.Owners), silentStaticOwner: s.SilentStaticOwner, everOwned: s.EverOwned,
			firstOwnedAt: s.FirstOwnedAt.duration(), lastOwnedAt: s.LastOwnedAt.duration(), ownedSince: s.OwnedSince.duration(),
			steadySince: s.SteadySince.duration(), readingsUnowned: s.ReadingsUnowned, crashes: s.Crashes.recall(), crashesWhileOwned: s.Crashes.recall(),
		},
	}
	for _, g := range s.Growths[:min(len(s.Growths), maxGrowths)] {
		w.clock.growths = append(w.clock.growths, growth{g.At.duration(), end - g.From})
	}
	if r := s.Record; r != nil {
		w.probe = probeAnswer{state: recordFound, sawRecord: true, offset: end - r.Offset, aloneUntil: r.AloneUntil, recordTime: r.Written.time(), dueAt: r.DueAt.time()}
	} else if s.Unprobeable {
		w.probe.state = unreadable
	}
	if saved := s.Search; saved != nil {
		w.search = search{fromMark: saved.FromMark, result: &culprit.Result{}}
		if saved.Culprit != nil {
			w.search.result.Culprits = []culprit.Evidence{*saved.Culprit}
			w.search.result.Progress = culprit.Progress{Earlier: saved.Earlier, Waiting: saved.Waiting, Next: end - saved.Next}
			w.search.best = &w.search.result.Culprits[0]
		}
	}
	return w
}
