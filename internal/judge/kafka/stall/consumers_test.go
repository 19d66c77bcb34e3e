package stall

import (
	"fmt"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestConsumersWithoutMembers(t *testing.T) {
	flink := func(polls int) func(*world) { return all(leave, commitsEvery(polls), commitsEvery(polls)) }
	timelines := map[string][]step{
		"between checkpoints":                    {{all(flink(20), write("rr")), untilStall + times(12, "s")}, {caughtUp, "."}},
		"it restarts on a poison record":         {{all(flink(4), write("r")), ".."}, {write("rrx"), "......ddd"}},
		"a slow one has its usual pause":         {{all(flink(20), write("rrx")), untilStall + times(17, "s") + "d"}},
		"it is cancelled":                        {{all(flink(4), write("rrr")), untilStall + times(16, "s") + "nn"}},
		"and a poison record comes later":        {{all(flink(4), write("rrr")), untilStall + "ss"}, {write("x"), times(14, "s") + "nn"}},
		"it met one while the exporter was away": {{all(flink(4), write("rr")), "..."}, {all(away(5*time.Minute), write("rx"+ordinaries(30))), "sd"}},
		"or in a short absence":                  {{all(flink(4), write("rr")), "..."}, {all(away(90*time.Second), write("rx"+ordinaries(30))), "sd"}},
		"or had been cancelled long before it":   {{all(flink(4), write("rr")), "..."}, {all(away(5*time.Minute), write(ordinaries(30)+"xr")), "snn"}},
		"an unusual record is no reason":         {{all(flink(4), write("u")), untilStall + times(16, "s") + "nn"}},
		"nor one that it has passed":             {{all(flink(4), write("x"), caughtUp, write("rr")), untilStall + times(16, "s") + "nn"}},
		"always on, it has its patience":         {{all(alwaysOn, flink(4), write("rrr")), untilStall + times(16, "s") + "d"}},
		"a group that has moved to Flink":        {{all(brisk, flink(4), write("rrr")), untilStall + "s"}},
		"resets by hand are no such consumer":    {{brisk, ""}, {all(leave, write("rrrrrr")), "."}, {commit(19), "."}, {commit(20), "."}, {commit(21), untilStall + "n"}},
	}
	runTimelines(t, standing, timelines)

	w := standing()
	all(flink(4), write("x"))(w)
	if got := w.polls(9).Stall; !got.Memberless || got.Crashes > 0 {
		t.Errorf("got %+v", got)
	}
	join(w)
	if got := w.poll().Stall; got.Memberless {
		t.Errorf("with a member: %+v", got)
	}
}

func TestAConsumerWithoutMembersHasGivenUpAnOldTopic(t *testing.T) {
	for age, wantPage := range map[time.Duration]bool{time.Hour: true, 48 * time.Hour: false} {
		history := NewHistory(Settings{
			RuleFor:   func(string, string) Rule { return Rule{StallAfter: stallAfter, AlwaysOn: true} },
			WrittenAt: func(string, int32, int64) (time.Time, bool) { return lifeBegins.Add(-age), true },
		})
		var topics []Topic
		for poll := range int64(80) {
			now := lifeBegins.Add(time.Duration(poll) * interval)
			snap := &snapshot.Kafka{Health: snapshot.Health{At: now, Up: true}, Started: now, Groups: []snapshot.Group{{Name: "job", Described: true}}}
			logs := []snapshot.Log{{Read: true, Stable: 100 + poll, End: 100 + poll}}
			snap.Topics = []snapshot.Topic{{Name: "new", Logs: logs}, {Name: "old", Logs: logs}}
			for i, commit := range []int64{100 + poll, 5} {
				read := snapshot.GroupTopic{Topic: &snap.Topics[i], Positions: []snapshot.Position{{Committed: true, Commit: commit}}}
				snap.Groups[0].Topics = append(snap.Groups[0].Topics, read)
			}
			history.Observe(snap)
			history.Probes()
			topics = history.Judge(nil).Groups[0].Topics
		}
		if old := topics[1]; topics[0].Stalled || topics[0].Idle || old.Stalled != wantPage || old.Idle == wantPage {
			t.Errorf("with a backlog of %s: %+v", age, topics)
		}
	}
}

func TestConsumersThatCommitOneShort(t *testing.T) {
	// handles has records come, and commits the offset of the last one.
	handles := func(offsets string, back int64) func(*world) {
		return func(w *world) {
			w.write(offsets)
			w.commit = w.end() - back
		}
	}
	busy := func(marker string) func(*world) {
		return func(w *world) {
			for n := range 5 {
				w.poll()
				handles(ordinaries(n+1)+marker, int64(1+len(marker)))(w)
			}
		}
	}
	firstLull := step{busy(""), untilStall + times(200, "s")}
	runTimelines(t, standing, map[string][]step{
		"its first lull, and the next":     {firstLull, {handles("r", 1), times(200, ".")}},
		"in a transactional topic":         {{busy("m"), untilStall + times(200, "s")}, {handles("rm", 2), times(200, ".")}},
		"it is stopped in a later lull":    {firstLull, {handles("r", 1), "."}, {leave, quiet}},
		"it hangs with more waiting":       {{all(busy(""), write("rr")), untilStall + times(16, "s") + "b"}},
		"it hangs as its first lull ends":  {firstLull, {write("r"), times(24, "s") + "b"}},
		"a lull teaches no patience":       {firstLull, {handles("r", 1), times(99, ".")}, {handles("r", 1), quiet}, {write("r"), untilStall + times(16, "s") + "b"}},
		"a poison record after a lull":     {firstLull, {handles("r", 1), quiet}, {write("x"), untilStall + "b"}},
		"a poison record alone is a page":  {{all(busy(""), handles("rx", 1)), untilStall + "b"}},
		"an ordinary consumer on the last": {{all(brisk, handles("rr", 1)), untilStall + times(16, "s") + "b"}},
		"which pages once if it changes":   {{all(brisk, handles("rr", 1)), untilStall + times(16, "s") + "b"}, {handles("r", 1), times(200, ".")}},
		"it is mended":                     {firstLull, {handles("r", 1), "."}, {handles("r", 0), "."}, {write("r"), untilStall + times(16, "s") + "b"}},
	})

	w := standing()
	busy("")(w)
	if got := w.polls(20).Stall; got.Excuse != MayBeOneShort {
		t.Errorf("got %+v", got)
	}
	handles("r", 1)(w)
	if p := w.polls(2); p.Waiting || len(w.topic().Drained) != 1 {
		t.Errorf("once it is learned: %+v", w.topic())
	}
}

func TestWhatAConsumerShowsAtAnUnusualRecord(t *testing.T) {
	runTimelines(t, standing, map[string][]step{
		"a death":                          {{caughtUp, "."}, {all(write("ru"), leave), untilStall + "d"}, {join, "ddddddddb"}},
		"at one that needs more":           {{caughtUp, "."}, {all(write("rw"), leave), untilStall + "n"}},
		"a stop before it came":            {{caughtUp, "."}, {all(write("r"), leave), "."}, {write("u"), ".......n"}},
		"a stop that nobody saw":           {{all(log("rur", 1), leave), untilStall + "n"}},
		"a stop after living with it":      {{log("rur", 1), untilStall + "ss"}, {leave, "nnn"}},
		"a slow consumer that is deployed": {{log("rur", 1), "."}, {leave, "."}, {join, untilStall + "sss"}},
	})
	w := standing()
	log("rrrwr", 1)(w)
	for range 9 {
		restart(w)
		w.poll()
	}
	if got := w.poll().Stall; got.Cause != CrashLoop || !got.Culprit.IsStrong() || !got.CulpritInLastBatch {
		t.Errorf("in a crash loop: %+v", got)
	}
}

func TestASkippedRecordIsNotBlamedAgain(t *testing.T) {
	w := standing()
	all(brisk, write("xrrxr"))(w)
	first := w.polls(9).Stall.Culprit.Offset
	all(restart, commit(first+1))(w)
	if got := w.polls(9).Stall; got.Cause != Blocked || got.Culprit.Offset != first+3 {
		t.Errorf("got %+v, %+v", got, got.Culprit)
	}
}

func TestNamesakes(t *testing.T) {
	named := func(name string) func(*world) { return func(w *world) { w.name = name } }
	neighbour := func(name string) func(*world) { return func(w *world) { w.neighbour = name } }
	stops := all(brisk, leave, write("rrr"))
	const pod, nextPod = "cache-5d9f8b6c5-bxkqz", "cache-7c6b9d4f8-x2x4k"
	runTimelines(t, standing, map[string][]step{
		"a new pod":                {{all(named(pod), stops), "."}, {neighbour(nextPod), quiet}, {neighbour(""), quiet}},
		"which comes late":         {{all(named(pod), stops), untilStall + "nn"}, {neighbour(nextPod), quiet}},
		"scaled down":              {{all(named(pod), neighbour(nextPod), stops), quiet}},
		"a UUID":                   {{all(named("anonymous.0b1e4a52-beef-4c1d-9f00-3a7d5e1c2b90"), neighbour("anonymous.f47ac10b-58cc-4372-a567-0e02b2c3d479"), stops), quiet}},
		"the next version":         {{all(named("billing-v1"), brisk, neighbour("billing-v2"), stops), quiet}},
		"a shard beside another":   {{all(named("shard-1"), neighbour("shard-2"), stops), untilStall + "n"}},
		"a tenant beside another":  {{all(named("tenant-10001"), neighbour("tenant-10002"), stops), untilStall + "n"}},
		"a digit inside a word":    {{all(named("orders2es"), stops), "."}, {neighbour("orders2s3"), ".......n"}},
		"a timestamp":              {{all(named("cache-1798690974"), neighbour("cache-1798691042"), stops), quiet}},
		"another application":      {{all(named("billing-eu"), stops), "."}, {neighbour("billing-us"), ".......n"}},
		"a death is still a page":  {{all(named(pod), neighbour(nextPod), stops, write("x")), untilStall + "d"}},
		"the old group runs again": {{all(named("billing-v1"), stops), "."}, {neighbour("billing-v2"), quiet}, {all(neighbour(""), join, caughtUp), "."}, {stops, untilStall + "n"}},
	})
	w := standing()
	all(named(pod), neighbour(nextPod), stops)(w)
	if w.polls(9); !w.topic().Idle || w.topic().ReplacedBy != nextPod {
		t.Errorf("got %+v", w.topic())
	}
}

// budgetedSearch finds a poison record at the commit, in as many new partitions as a poll's budget allows.
type budgetedSearch map[culprit.Position]bool

func (done budgetedSearch) Search(requests []culprit.Request) []culprit.Result {
	results, budget := make([]culprit.Result, len(requests)), 20
	for i, r := range requests {
		if done[r.Position] {
			results[i] = culprit.Result{State: culprit.Done, Culprits: []culprit.Evidence{{Offset: r.Offset, Confidence: culprit.Strong}}}
		} else if budget > 0 {
			done[r.Position], budget = true, budget-1
		}
	}
	return results
}

func TestAHundredGroupsThatDieAtOnceAllPageInTime(t *testing.T) {
	const groups, partitions, probeBudget = 100, 20, 50
	history := NewHistory(Settings{RuleFor: func(string, string) Rule { return Rule{StallAfter: stallAfter} }, Searcher: budgetedSearch{}})
	var verdicts Verdicts
	for at := time.Duration(0); at <= 3*time.Minute; at += interval {
		now := lifeBegins.Add(at)
		snap := &snapshot.Kafka{Health: snapshot.Health{At: now, Up: true}, Started: now, Topics: make([]snapshot.Topic, groups)}
		for i := range groups {
			snap.Topics[i].Name = fmt.Sprintf("topic-%03d", i)
			read := snapshot.GroupTopic{Topic: &snap.Topics[i]}
			for j := range int32(partitions) {
				read.Logs = append(read.Logs, snapshot.Log{Read: true, Stable: 20, End: 20})
				read.Positions = append(read.Positions, snapshot.Position{Partition: j, Committed: true, Commit: 10})
			}
			snap.Groups = append(snap.Groups, snapshot.Group{Name: fmt.Sprintf("group-%03d", i), Described: true, Topics: []snapshot.GroupTopic{read}})
		}
		history.Observe(snap)
		var answers []snapshot.Fetched
		for i, f := range history.Probes() {
			if answers = append(answers, snapshot.Fetched{Next: f.From}); i < probeBudget {
				answers[i] = snapshot.Fetched{Records: []snapshot.Record{{Offset: f.From}}, Next: f.From + 1}
			}
		}
		verdicts = history.Judge(answers)
	}
	for _, g := range verdicts.Groups {
		if got := letter(g.Topics[0].Partitions[0]); got != "d" {
			t.Errorf("%s is %q after 3 minutes", g.Name, got)
		}
	}
}

func TestSinksThatConnectTellsOf(t *testing.T) {
	is := func(state snapshot.ConnectorState) func(*world) { return func(w *world) { w.connector = state } }
	untold := func(w *world) { w.clientID = "connector-consumer-search-0" }
	halt, run := all(is(snapshot.ConnectorHalted), leave), is(snapshot.ConnectorRunning)
	runTimelines(t, standing, map[string][]step{
		"paused at a bad record, and resumed": {{all(brisk, write("x"), halt), untilStall + times(30, "n")}, {run, "n"}, {join, "......."}},
		"stopped after it paged":              {{all(brisk, write("x")), untilStall + "b"}, {halt, "nn"}},
		"paused, though always on":            {{all(alwaysOn, brisk, write("r"), halt), untilStall + "d"}},
		"between two workers":                 {{all(brisk, write("x"), leave, is(snapshot.ConnectorMoving)), untilStall + "nn"}},
		"its worker died of the record":       {{all(brisk, write("x"), leave, is(snapshot.ConnectorOrphaned)), untilStall + "d"}},
		"running, it hangs":                   {{all(untold, brisk, run, write("rr")), untilStall + times(16, "s") + "b"}},
		"paused unseen, and then stopped":     {{all(untold, brisk, write("rr")), untilStall + times(16, "s") + times(30, "t")}, {leave, "nnn"}},
		"it hangs unseen, and is evicted":     {{all(untold, brisk, write("rr")), untilStall + times(12, "s")}, {leave, "ssssbb"}},
		"deleted":                             {{all(brisk, write("x"), leave, is(snapshot.ConnectorDeleted)), times(30, ".")}},
	})
}
