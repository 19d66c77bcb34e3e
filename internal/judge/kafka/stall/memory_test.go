package stall

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/seeded"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

var restartExporter = (*world).restartExporter

// away restarts the exporter, which is gone for that long and one poll interval.
func away(d time.Duration) func(*world) {
	return func(w *world) {
		w.restartExporter()
		w.now = w.now.Add(d)
	}
}

func TestTimelinesThroughARestart(t *testing.T) {
	hang := step{all(brisk, write("rrr")), untilStall + times(16, "s") + "b"}
	died := []step{{poisonAt8, "."}, {leave, ".......d"}}
	after := func(steps []step, more ...step) []step { return append(steps[:len(steps):len(steps)], more...) }
	runTimelines(t, standing, map[string][]step{
		"a hang pages at the first poll":     {hang, {away(time.Hour), "bb"}},
		"so does a death in a batch":         after(died, step{away(48 * time.Hour), "dd"}),
		"and a commit outside the log":       {{commit(5000), "."}, {leave, "."}, {write("r"), untilStall + "o"}, {away(time.Minute), "oo"}},
		"the time away counts":               {{all(brisk, write("rrr")), untilStall + "ssss"}, {away(2 * time.Minute), "ssssb"}},
		"a brisk habit is kept":              {{all(brisk, away(time.Hour), write("rrr")), untilStall + times(16, "s") + "b"}},
		"a hung consumer was stopped":        {hang, {all(away(time.Minute), leave), "bb"}},
		"the brokers are down for an hour":   {hang, {loseGroups, times(240, ".")}, {heal, "b"}},
		"and two exporters never reach them": {hang, {all(restartExporter, loseGroups), "."}, {restartExporter, "."}, {all(restartExporter, heal), "b"}},
		"a slow sink commits meanwhile": {
			{commitsEvery(60), ""}, {write("r"), untilStall + times(72, "s")}, {all(away(3*time.Minute), caughtUp), "."},
			{write("r"), untilStall + times(80, "s")}, {caughtUp, "."}, {write("r"), untilStall + times(200, "s")},
		},
		"the commit has moved":               {hang, {all(away(time.Minute), commit(19)), untilStall + "s"}},
		"it moved while a leader was down":   {hang, {all(loseLeader, caughtUp), ".."}, {heal, quiet}},
		"the topic was made again":           {hang, {all(away(time.Minute), func(w *world) { w.topicID++ }), untilStall + "s"}},
		"the group was deleted":              {hang, {all(away(time.Minute), func(w *world) { w.groupGone = true }), ".."}, {heal, untilStall + "s"}},
		"a stopped group does not grow idle": {{leave, untilStall + "n"}, {all(away(30*time.Hour), func(w *world) { w.recordAge = 31 * time.Hour }), "nn"}},

		"stopped, then a poison record, then the restart":   {{caughtUp, "."}, {leave, "."}, {all(write("x"), restartExporter), untilStall + "nn"}},
		"stopped at some time in a long absence":            {{all(brisk, write("rrr")), ".."}, {all(away(time.Hour), leave, write("x")), "nnn"}},
		"died in a long absence, at a record already there": {{poisonAt8, ".."}, {all(away(time.Hour), leave), "nd"}},
		"stopped and skipped in a long absence":             {{poisonAt5, "."}, {all(away(time.Hour), leave, commit(6)), untilStall + "nn"}},
		"seen to hang, and evicted in the absence":          {{all(brisk, write("rrr")), "....."}, {all(away(4*time.Minute), leave), "sssbb"}},
		"hung in the absence, and was evicted after it":     {{all(brisk, away(3*time.Minute), caughtUp, write("rrr")), "......"}, {leave, "..ssss"}},
		"killed in the absence, and listed after it":        {{all(brisk, away(3*time.Minute), caughtUp, write("rrr")), "...."}, {leave, "....nn"}},
		"seen to hang on both sides of a failed poll":       {{all(brisk, write("rrr")), "..."}, {loseLeader, "."}, {heal, "."}, {all(away(4*time.Minute), leave), "sssssb"}},
		"evicted in a failed poll, just before the restart": {{all(brisk, write("rrr")), untilStall + times(12, "s")}, {all(loseLeader, leave), "."}, {all(heal, away(time.Minute)), "bb"}},
		"killed, and listed until the absence":              {{all(brisk, write("rrr")), "...."}, {all(away(4*time.Minute), leave), "nnnnnn"}},
		"stopped in the absence, within its usual batch":    {{commitsEvery(6), ""}, {write("r"), "....."}, {all(away(4*time.Minute), leave), "nnnnnn"}},
		"at work after the absence, and then stopped":       {{all(brisk, away(4*time.Minute), caughtUp, write("rrr")), "."}, {all(caughtUp, write("rrr")), "......"}, {leave, "..nnnn"}},
		"stopped while the brokers were down":               {{all(brisk, write("rrr")), "....."}, {loseGroups, times(40, ".")}, {all(heal, leave), "....nn"}},
		"and while they were down again":                    {{all(brisk, write("rrr")), ".."}, {loseGroups, times(8, ".")}, {heal, "."}, {loseGroups, times(40, ".")}, {all(heal, leave), ".......nn"}},
		"two deploys after the restart are no crash loop":   {{nil, untilStall + "s"}, {restartExporter, "s"}, {restart, times(10, "s")}, {restart, "ss"}},

		"a longer stall_after withdraws the page": {hang, {all(restartExporter, func(w *world) { w.rule = Rule{StallAfter: 10 * time.Minute, Exact: true} }), times(15, ".") + "b"}},
		"always_on is taken away":                 {{all(leave, alwaysOn), untilStall + "d"}, {all(restartExporter, func(w *world) { w.rule.AlwaysOn = false }), "n"}},
		"a new setting leaves a poison record":    after(died, step{all(restartExporter, alwaysOn), "d"}),
	})
}

func TestTheFirstPollHasTheOldEvidence(t *testing.T) {
	w := standing()
	brisk(w)
	all(write("rrxr"), leave)(w)
	w.polls(3)
	visit(w)
	before := w.polls(8).Stall
	away(10 * time.Minute)(w)
	p := w.poll()
	got := p.Stall
	if got.Cause != CrashLoop || got.Crashes != 2 || !got.Since.Equal(before.Since) || got.Waited != before.Waited+10*time.Minute+interval || got.StartUnknown {
		t.Errorf("got %+v, after %+v", got, before)
	}
	if *got.Culprit != *before.Culprit || !got.CulpritInLastBatch || !got.RecordTime.Equal(before.RecordTime) || !p.Waiting || w.topic().Undecided > 0 {
		t.Errorf("got %+v in %+v", got, w.topic())
	}
}

func TestStartUnknown(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*world)
		want   bool
	}{
		"it waited at the first poll":  {all(), true},
		"and that is remembered":       {func(w *world) { w.polls(3); w.restartExporter() }, true},
		"it began later":               {all(brisk, write("rr")), false},
		"it began in a short absence":  {all(brisk, away(time.Minute), write("rr")), false},
		"it began in a long absence":   {all(brisk, away(time.Hour), write("rr")), true},
		"the state was lost meanwhile": {all(brisk, write("rr"), loseState), true},
	} {
		w := standing()
		c.before(w)
		if got := w.polls(10).Stall.StartUnknown; got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestALossAndAnOpenTransactionAreRemembered(t *testing.T) {
	w := impatient()
	w.openFrom = 10
	w.polls(2)
	w.start = 9
	w.polls(2)
	lossAt, openSince := w.topic().LossAt, w.last.Transactions[0].Since
	away(time.Minute)(w)
	if p := w.poll(); p.Lost != 4 || !w.topic().LossAt.Equal(lossAt) || !w.last.Transactions[0].Since.Equal(openSince) {
		t.Errorf("got %+v", w.last)
	}
}

// The sample is the first form of the memory. Never write it again: add another beside it.
func TestTheFirstStoredFormOpens(t *testing.T) {
	w := standing()
	log(ordinaries(20)+"xr", 18)(w)
	w.members, w.now, w.memory = nil, w.now.Add(time.Hour), must(os.ReadFile("testdata/memory-1.json"))
	got := w.poll().Stall
	if got == nil || got.Cause != Down || got.Culprit.Offset != 20 || !got.Since.Equal(lifeBegins.Add(5*interval)) || w.topic().Patience != 6*time.Minute {
		t.Errorf("got %+v in %+v", got, w.topic())
	}
}

func TestLagsStandForPlainPositions(t *testing.T) {
	for stored, wantLags := range map[string][]int64{
		`"lags":[0,40]`:                                  {0, 40},
		`"positions":[{"onset":1},{"lag":40}]`:           {0, 40},
		`"positions":[{"onset":1},{"lag":40,"onset":2}]`: nil,
	} {
		var m Memory
		if err := json.Unmarshal([]byte(`{"at":1700000000000,"logs":[{"topic":"orders","partitions":[{"end":11},{"end":100}]}],
			"groups":[{"name":"billing","topics":[{"name":"orders",`+stored+`}]}]}`), &m); err != nil {
			t.Fatal(err)
		}
		history := NewHistory(Settings{RuleFor: func(string, string) Rule { return Rule{} }})
		history.Recall(m)
		got := history.groups["billing"].topics[0].positions
		if len(got) != 2 || got[0].mark != 11 || got[0].onset != afterCatchingUp || got[1].mark != 60 || !got[1].committed {
			t.Errorf("%s: recalled %+v", stored, got)
		}
		if saved := wholeMemory(history).Groups[0].Topics[0]; !slices.Equal(saved.Lags, wantLags) || len(saved.Lags)+len(saved.Positions) != 2 {
			t.Errorf("%s: saved %+v, want the lags %v", stored, saved, wantLags)
		}
	}
}

func TestAMemoryThatDoesNotFitTogetherIsLeftOut(t *testing.T) {
	w := standing()
	w.memory = []byte(`{"at":1700000000000,"logs":[{"topic":"orders","partitions":[{"end":11}]}],"groups":[{"name":"billing","read_at":1700000000000,
		"topics":[{"name":"zz","positions":[{}]},{"name":"orders","positions":[{"skip":2147483647},{"skip":-4},{}]}]}]}`)
	if got := letter(w.polls(9)); got != "s" {
		t.Errorf("got %s", got)
	}
}

// Each group has 3 members and a topic of its own with 10 partitions. In a third of them all partitions wait.
func TestTenThousandGroupsNeedLessThanFiveMegabytes(t *testing.T) {
	const groups, partitions = 10_000, 10
	random := seeded.Rand(0)
	snap := &snapshot.Kafka{Health: snapshot.Health{At: lifeBegins, Up: true}, AllTopics: true, AllGroups: true, Topics: make([]snapshot.Topic, groups)}
	for i := range groups {
		topic := &snap.Topics[i]
		*topic = snapshot.Topic{Name: fmt.Sprintf("topic-%05d", i), Logs: make([]snapshot.Log, partitions)}
		g := snapshot.Group{Name: fmt.Sprintf("group-%05d", i), State: snapshot.StableState, Described: true, SubscriptionKnown: true}
		g.Topics = []snapshot.GroupTopic{{Topic: topic, Subscribed: true}}
		for j := range partitions {
			topic.ID[j], topic.ID[15-j] = byte(random.Uint32()), byte(random.Uint32())
			topic.Logs[j] = snapshot.Log{Read: true, Start: random.Int64N(1e8), End: 1e8 + random.Int64N(1e8)}
			g.Topics[0].Positions = append(g.Topics[0].Positions, snapshot.Position{Partition: int32(j), Committed: true, OwnerNumber: uint16(1 + j%3)})
		}
		for range 3 {
			g.Members = append(g.Members, snapshot.Member{ID: fmt.Sprint("consumer-", random.Uint64())})
		}
		snap.Groups = append(snap.Groups, g)
	}
	history := NewHistory(Settings{RuleFor: func(string, string) Rule { return Rule{StallAfter: stallAfter} }, Brief: true})
	for poll := range 8 {
		snap.At = snap.At.Add(interval + time.Duration(random.IntN(900))*time.Millisecond)
		snap.Started = snap.At
		for i, g := range snap.Groups {
			for j := range partitions {
				log := &g.Topics[0].Logs[j]
				log.End += random.Int64N(2000)
				if log.Stable = log.End; i%3 > 0 || poll < 4 {
					g.Topics[0].Positions[j].Commit = log.End - random.Int64N(500)
				}
			}
		}
		history.Observe(snap)
		history.Probes()
		history.Judge(nil)
	}
	recalled := NewHistory(history.settings)
	if recalled.Recall(wholeMemory(history)); len(recalled.groups) != groups || !reflect.DeepEqual(wholeMemory(recalled), wholeMemory(history)) {
		t.Error("a history that has recalled the memory has another")
	}
	var file bytes.Buffer
	zipped := gzip.NewWriter(&file)
	if err := json.NewEncoder(zipped).Encode(wholeMemory(history)); err != nil || zipped.Close() != nil {
		t.Fatal(err)
	}
	if t.Logf("%d bytes", file.Len()); file.Len() > 5e6 {
		t.Errorf("%d bytes", file.Len())
	}
}
