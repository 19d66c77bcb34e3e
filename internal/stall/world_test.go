package stall

import (
	"fmt"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	interval   = 15 * time.Second
	stallAfter = 2 * time.Minute
	noCommit   = -1
)

// world is one group on one partition, as a broker would show it.
type world struct {
	history *History
	now     time.Time
	rule    Rule
	audit   bool

	log      []byte // 'r' is a record; any other byte is a marker or an aborted record
	start    int64
	openFrom int64 // an open transaction begins here, if above 0
	topicID  byte
	commit   int64
	members  []string
	joined   int
	epoch    int32

	unsubscribed, topicGone, groupGone bool
	leaderDown, coordinatorDown        bool
	undescribed                        bool
	noProbe                            bool
	probeReach                         int64 // offsets that one poll's probe gets through, if above 0

	probes int
	last   Verdicts
}

func (w *world) write(offsets string) { w.log = append(w.log, offsets...) }

func (w *world) join() {
	w.joined++
	w.members = append(w.members, fmt.Sprint("member-", w.joined))
	w.bumpEpoch()
}

func (w *world) leave() {
	for range w.members {
		w.bumpEpoch()
	}
	w.members = nil
}

func (w *world) bumpEpoch() {
	if w.epoch > 0 {
		w.epoch++
	}
}

func (w *world) snapshot() *snapshot.Kafka {
	snap := &snapshot.Kafka{
		Health: snapshot.Health{At: w.now, Up: true}, Started: w.now, AllTopics: true, AllGroups: !w.coordinatorDown,
	}
	if w.leaderDown || w.coordinatorDown {
		snap.Problems = []snapshot.Problem{{Kind: snapshot.Timeout}}
	}
	log := snapshot.Log{Read: true, Start: w.start, Stable: int64(len(w.log)), End: int64(len(w.log))}
	if w.openFrom > 0 {
		log.Stable = w.openFrom
	}
	if w.leaderDown || w.coordinatorDown {
		log = snapshot.Log{}
	}
	if !w.topicGone {
		snap.Topics = []snapshot.Topic{{Name: "orders", ID: snapshot.TopicID{1, w.topicID}, Logs: []snapshot.Log{log}}}
	}
	if !w.groupGone && !w.coordinatorDown {
		snap.GroupNames, snap.Groups = []string{"billing"}, []snapshot.Group{w.group(snap.Topic("orders"))}
	}
	return snap
}

func (w *world) group(topic *snapshot.Topic) snapshot.Group {
	g := snapshot.Group{Name: "billing", State: snapshot.EmptyState, Described: !w.undescribed, Epoch: w.epoch}
	position := snapshot.Position{Commit: max(w.commit, 0), Committed: w.commit != noCommit}
	if len(w.members) > 0 {
		g.State, g.SubscriptionKnown = "Stable", g.Described
	}
	subscribed := g.SubscriptionKnown && !w.unsubscribed
	if g.SubscriptionKnown {
		for _, id := range w.members {
			g.Members = append(g.Members, snapshot.Member{ID: id, ClientID: id})
		}
	}
	if subscribed {
		position.Owner = &g.Members[0]
	}
	if topic != nil && (subscribed || position.Committed) {
		g.Topics = []snapshot.GroupTopic{{Topic: topic, Subscribed: subscribed, Positions: []snapshot.Position{position}}}
	}
	return g
}

func (w *world) answer(f snapshot.Fetch) snapshot.Fetched {
	w.probes++
	until := f.Until
	if w.probeReach > 0 {
		until = min(until, f.From+w.probeReach)
	}
	if i := slices.Index(w.log[f.From:until], 'r'); i >= 0 {
		offset := f.From + int64(i)
		return snapshot.Fetched{Records: []snapshot.Record{{Offset: offset, Time: time.Unix(1000+offset, 0)}}, Next: offset + 1}
	}
	return snapshot.Fetched{Next: until}
}

// poll runs one poll, and returns the verdict on the partition.
func (w *world) poll() Partition {
	if w.history == nil {
		w.rule.StallAfter, w.now = stallAfter, time.Unix(1_700_000_000, 0)
		w.history = NewHistory(Settings{RuleFor: func(string) Rule { return w.rule }, Audit: w.audit})
	}
	w.now = w.now.Add(interval)
	w.history.Observe(w.snapshot())
	var answers []snapshot.Fetched
	for _, f := range w.history.Probes() {
		if !w.noProbe {
			answers = append(answers, w.answer(f))
		}
	}
	w.last = w.history.Judge(answers)
	if len(w.last.Groups) == 0 || len(w.last.Groups[0].Topics) == 0 {
		return Partition{}
	}
	return w.last.Groups[0].Topics[0].Partitions[0]
}

// polls runs n polls, and returns the last verdict.
func (w *world) polls(n int) Partition {
	for range n - 1 {
		w.poll()
	}
	return w.poll()
}

// poisoned is the classic case: a live consumer at offset 5 of 11.
func poisoned() *world {
	return &world{log: []byte("rrrrrrrrrrr"), commit: 5, members: []string{"first"}}
}
