package stall

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	interval   = 15 * time.Second
	stallAfter = 2 * time.Minute
	noCommit   = -1
)

// The kinds of offset in a test's log. Any other byte is a transaction marker or an aborted record.
const (
	ordinary = 'r'
	poison   = 'x' // a strong culprit
	unusual  = 'w' // a weak one
	suspect  = 'u' // a weak one that a death makes strong
	retry    = 'y' // due at the world's dueAt
	records  = "rxwuy"
)

// partitionWorld is one partition's log, and the group's commit in it.
type partitionWorld struct {
	log      []byte
	start    int64
	openFrom int64 // an open transaction begins here, if above 0
	commit   int64
	owner    int // an index into the members, modulo their number
}

// world is one group on one topic, as a broker would show it. Most tests use only the first partition.
type world struct {
	connector snapshot.ConnectorState
	partitionWorld
	siblings []*partitionWorld
	history  *History
	now      time.Time
	rule     Rule
	audit    bool

	name, kind string
	topicName  string // "orders" if empty
	neighbour  string // a healthy group on the same topic, whose name sorts after ours
	topicID    byte
	members    []string
	joined     int
	epoch      int32
	clientID   string // each member's own ID if empty
	glimpses   []snapshot.Glimpse
	shareLag   map[int32]int64
	producers  []snapshot.Transaction

	static, mirrored, cannotCommit     bool
	unsubscribed, topicGone, groupGone bool
	leaderDown, coordinatorDown        bool
	undescribed                        bool
	recordAge                          time.Duration
	dueAt, poisonWrittenAt             time.Time
	deadLetters                        []int64

	noProbe     bool
	probeReach  int64 // offsets that one poll's probe gets through, if above 0
	probeBudget int   // probes that one poll answers, if above 0; none if below
	probeFault  snapshot.ProblemKind

	probes, searches int
	polled           int    // by this exporter
	memory           []byte // for the next exporter
	last             Verdicts
}

func (p *partitionWorld) write(offsets string) { p.log = append(p.log, offsets...) }
func (p *partitionWorld) end() int64           { return int64(len(p.log)) }

func (w *world) partitions() []*partitionWorld {
	return append([]*partitionWorld{&w.partitionWorld}, w.siblings...)
}

func (w *world) join() {
	w.joined++
	w.members = append(w.members, fmt.Sprint("member-", w.joined))
	w.bumpEpoch()
}

// leave empties the group.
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

// glimpse looks at the members between two polls, as the reader does for the groups that the history names.
func (w *world) glimpse() {
	if len(w.members) > 0 && w.history != nil && slices.Contains(w.history.GroupsToSample(), w.name) {
		w.glimpses = append(w.glimpses, snapshot.Glimpse{Members: w.described(), Topics: []string{cmp.Or(w.topicName, "orders")}})
	}
}

func (w *world) described() []snapshot.Member {
	var members []snapshot.Member
	for _, id := range w.members {
		member := snapshot.Member{ID: id, ClientID: cmp.Or(w.clientID, id)}
		if w.static {
			member.InstanceID = "pod-0"
		}
		members = append(members, member)
	}
	return members
}

func (w *world) snapshot() *snapshot.Kafka {
	snap := &snapshot.Kafka{
		Health: snapshot.Health{At: w.now, Up: true}, Started: w.now, AllTopics: true, AllGroups: !w.coordinatorDown, Transactions: w.producers,
	}
	sick := w.leaderDown || w.coordinatorDown
	if sick {
		snap.Problems = []snapshot.Problem{{Kind: snapshot.Timeout}}
	}
	var logs []snapshot.Log
	for _, p := range w.partitions() {
		log := snapshot.Log{Read: true, Start: p.start, Stable: p.end(), End: p.end()}
		if p.openFrom > 0 {
			log.Stable = p.openFrom
		}
		if sick {
			log = snapshot.Log{}
		}
		logs = append(logs, log)
	}
	if !w.topicGone {
		snap.Topics = []snapshot.Topic{{Name: cmp.Or(w.topicName, "orders"), ID: snapshot.TopicID{1, w.topicID}, Logs: logs}}
	}
	if !w.groupGone && !w.coordinatorDown {
		snap.GroupNames, snap.Groups = []string{w.name}, []snapshot.Group{w.group(snap.Topic(cmp.Or(w.topicName, "orders")))}
		if w.neighbour != "" {
			other := world{name: w.neighbour, kind: w.kind, members: []string{"other"}, partitionWorld: partitionWorld{commit: w.end()}}
			snap.GroupNames, snap.Groups = append(snap.GroupNames, other.name), append(snap.Groups, other.group(snap.Topic(cmp.Or(w.topicName, "orders"))))
		}
	}
	w.glimpses = nil
	return snap
}

func (w *world) group(topic *snapshot.Topic) snapshot.Group {
	g := snapshot.Group{
		Connector: w.connector,
		Name:      w.name, Type: w.kind, State: snapshot.EmptyState, Described: !w.undescribed, Epoch: w.epoch,
		Glimpses: w.glimpses, Mirrored: w.mirrored, CannotCommit: w.cannotCommit,
	}
	if len(w.members) > 0 {
		g.State, g.SubscriptionKnown = snapshot.StableState, g.Described
	}
	subscribed := g.SubscriptionKnown && !w.unsubscribed
	if g.SubscriptionKnown {
		g.Members = w.described()
	}
	var positions []snapshot.Position
	for i, p := range w.partitions() {
		position := snapshot.Position{Partition: int32(i), Commit: max(p.commit, 0), Committed: p.commit != noCommit}
		if subscribed {
			position.OwnerNumber = uint16(1 + p.owner%len(g.Members))
		}
		if subscribed || position.Committed {
			positions = append(positions, position)
		}
	}
	if topic != nil && len(positions) > 0 {
		g.Topics = []snapshot.GroupTopic{{Topic: topic, Subscribed: subscribed, Positions: positions, ShareLags: w.shareLag}}
	}
	return g
}

func (w *world) answer(f snapshot.Fetch) snapshot.Fetched {
	w.probes++
	if w.probeFault != "" {
		return snapshot.Fetched{Next: f.From, Problem: &snapshot.Problem{Kind: w.probeFault}}
	}
	log, until := w.partitions()[f.Partition].log, f.Until
	if w.probeReach > 0 {
		until = min(until, f.From+w.probeReach)
	}
	i := bytes.IndexAny(log[f.From:until], records)
	if i < 0 {
		return snapshot.Fetched{Next: until}
	}
	offset := f.From + int64(i)
	record := snapshot.Record{Offset: offset, Time: time.Unix(1000+offset, 0)}
	if log[offset] == retry {
		record.Headers = []snapshot.Header{{Name: springDueHeader, Value: big.NewInt(w.dueAt.UnixMilli()).Bytes()}}
	}
	found := snapshot.Fetched{Records: []snapshot.Record{record}, Next: offset + 1}
	if f.MaxRecords > 1 {
		f.From, f.MaxRecords = found.Next, f.MaxRecords-1
		rest := w.answer(f)
		found.Records, found.Next = append(found.Records, rest.Records...), rest.Next
	}
	return found
}

// Search stands in for the search for culprits. It knows the poison records by their letter.
func (w *world) Search(requests []culprit.Request) []culprit.Result {
	w.searches += len(requests)
	results := make([]culprit.Result, len(requests))
	for i, r := range requests {
		if w.polled == 0 {
			continue // a new searcher has no answer yet
		}
		results[i].State, results[i].Next = culprit.Done, r.Log.Stable
		log := w.partitions()[r.Partition].log
		for offset := max(0, r.Offset-1); offset < r.Log.Stable; offset++ {
			if log[offset] == ordinary {
				continue
			}
			evidence := culprit.Evidence{Topic: r.Topic, Partition: r.Partition, Offset: offset, Confidence: culprit.Strong, Behind: int(offset - r.Offset), Since: w.poisonWrittenAt}
			switch log[offset] {
			case poison:
			case unusual:
				evidence.Confidence, evidence.StrongAfter = culprit.Weak, culprit.Crashes
			case suspect:
				evidence.Confidence, evidence.StrongAfter = culprit.Weak, culprit.Death
			default:
				continue
			}
			results[i].Culprits = append(results[i].Culprits, evidence)
		}
	}
	return results
}

// glimpseJoining is a look that meets the members while they rebalance, when they show no subscription.
func (w *world) glimpseJoining() {
	w.glimpse()
	for i := range w.glimpses {
		w.glimpses[i].Topics = nil
	}
}

// loseState forgets all that the polls have shown.
func (w *world) loseState() { w.history = nil }

// restartExporter hands the memory to a new exporter, through JSON.
func (w *world) restartExporter() {
	w.memory, w.history = must(json.Marshal(wholeMemory(w.history))), nil
}

// wholeMemory joins the parts, as the state file does.
func wholeMemory(h *History) Memory {
	whole, groups := h.Memory()
	for part := range groups {
		var kept Memory
		whole.Groups = append(whole.Groups, must(&kept, json.Unmarshal(must(json.Marshal(part)), &kept)).Groups...)
	}
	return whole
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) startExporter() {
	w.polled, w.glimpses = 0, nil
	w.history = NewHistory(Settings{
		RuleFor: func(string, string) Rule { return w.rule }, Audit: w.audit, Searcher: w,
		WrittenAt:    func(string, int32, int64) (time.Time, bool) { return w.now.Add(-w.recordAge), true },
		DeadLettered: func(_, _ string, _ int32, offset int64) bool { return slices.Contains(w.deadLetters, offset) },
	})
	if w.memory != nil {
		var m Memory
		w.history.Recall(*must(&m, json.Unmarshal(w.memory, &m)))
		w.memory = nil
	}
}

func (w *world) poll() Partition { return w.pollAt(w.now.Add(interval)) }

// pollAt runs one poll, and returns the verdict on the first partition.
func (w *world) pollAt(now time.Time) Partition {
	w.now = now
	if w.history == nil {
		w.startExporter()
	}
	w.history.Observe(w.snapshot())
	var answers []snapshot.Fetched
	for i, f := range w.history.Probes() {
		switch {
		case w.noProbe:
		case w.probeBudget != 0 && i >= w.probeBudget:
			answers = append(answers, snapshot.Fetched{Next: f.From})
		default:
			answers = append(answers, w.answer(f))
		}
	}
	w.last, w.polled = w.history.Judge(answers), w.polled+1
	if len(w.last.Groups) == 0 || len(w.last.Groups[0].Topics) == 0 {
		return Partition{}
	}
	return w.topic().Partitions[0]
}

func (w *world) topic() Topic { return w.last.Groups[0].Topics[0] }

// polls runs n polls, and returns the last verdict.
func (w *world) polls(n int) Partition {
	for range n - 1 {
		w.poll()
	}
	return w.poll()
}

// standing is a live consumer at offset 5 of 11 ordinary records, at default settings.
func standing() *world {
	return &world{
		partitionWorld: partitionWorld{log: []byte("rrrrrrrrrrr"), commit: 5},
		name:           "billing", kind: snapshot.ClassicGroup, members: []string{"first"},
		now: time.Unix(1_700_000_000, 0), rule: Rule{StallAfter: stallAfter},
	}
}

// impatient is the same with an exact stall-after, for tests of the clock. Its records are two days old, so it is idle if it starts empty.
func impatient() *world {
	w := standing()
	w.rule.Exact, w.recordAge = true, 48*time.Hour
	return w
}
