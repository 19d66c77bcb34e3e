package stall

import (
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// times repeats one poll's verdict. Four polls make a minute.
func times(n int, verdict string) string { return strings.Repeat(verdict, n) }

func ordinaries(n int) string { return times(n, "r") }

var (
	// brisk shows the history three prompt commits, and leaves the group caught up.
	brisk = func(w *world) {
		for _, arrivals := range []int{1, 2, 1, 3} {
			w.write(ordinaries(arrivals))
			w.commit = w.end()
			w.poll()
		}
	}
	// commitsEvery shows it three pauses of some polls each, under steady traffic, and leaves the group caught up.
	commitsEvery = func(polls int) func(*world) {
		return func(w *world) {
			w.commit = w.end()
			w.poll()
			for range 3 {
				for range polls {
					w.write("r")
					w.poll()
				}
				w.commit = w.end()
			}
			w.poll()
		}
	}
	// visit is a member that comes and goes between two polls.
	visit          = all(join, (*world).glimpse, leave)
	blindVisit     = all(join, (*world).glimpseJoining, leave)
	loseState      = (*world).loseState
	static         = func(w *world) { w.static = true }
	caughtUp       = func(w *world) { w.commit = w.end() }
	poisonAt5      = log("rrrrrxrrrrr", 5)
	poisonAt8      = log("rrrrrrrrxrr", 5)
	dropLastMember = func(w *world) { w.members = w.members[:len(w.members)-1]; w.bumpEpoch() }
)

func TestLiveConsumers(t *testing.T) {
	runTimelines(t, standing, map[string][]step{
		"a poison record at the commit":      {{poisonAt5, untilStall + "bb"}},
		"a poison record later in the batch": {{poisonAt8, untilStall + "b"}},
		"a poison record beyond the batch":   {{write(ordinaries(600) + "x"), untilStall + times(56, "s") + "t"}},
		"within a batch as large as its own": {
			{all(caughtUp, func(w *world) { w.poll() }, write(ordinaries(2000)), caughtUp), "."}, {write(ordinaries(1500) + "x"), untilStall + "b"},
		},
		"an unusual record is no reason":                   {{log("rrrrrwrrrrr", 5), untilStall + "sss"}},
		"an unknown habit is a ticket after 16 minutes":    {{nil, untilStall + times(56, "s") + times(500, "t")}, {leave, "nn"}},
		"unless the group must always run":                 {{alwaysOn, untilStall + times(56, "s") + "b"}},
		"or a poison record joins its batch":               {{nil, untilStall + times(56, "s") + "t"}, {write("x"), "b"}},
		"a deploy is no eviction":                          {{nil, untilStall + times(12, "s")}, {restart, times(44, "s") + "tt"}},
		"but a member that the others outlive was evicted": {{join, untilStall + times(12, "s")}, {loseOwner, times(44, "s") + "b"}},
		"a brisk consumer has 6":                           {{brisk, ""}, {write("rrr"), untilStall + times(16, "s") + "b"}},
		"a long batch":                                     {{brisk, ""}, {write("rrr"), untilStall + times(8, "s")}, {caughtUp, "."}},
		"five-minute commits earn 15 minutes":              {{commitsEvery(20), ""}, {write(ordinaries(30)), untilStall + times(52, "s") + "b"}},
		"and a culprit waits for one pause":                {{commitsEvery(20), ""}, {write("x"), untilStall + times(12, "s") + "b"}},
		"also if the broker was away for a part of it":     {{brisk, ""}, {write("rrr"), untilStall + "ss"}, {loseLeader, "......"}, {heal, "ssss"}, {leave, times(11, "s") + "b"}},
		"a hang that ends in an eviction":                  {{brisk, ""}, {write("rrr"), untilStall + times(12, "s")}, {leave, "ssssbb"}},
		"the same, with an unknown habit":                  {{nil, untilStall + times(12, "s")}, {leave, times(44, "s") + "b"}},
		"which may also be a slow sink's":                  {{nil, untilStall + times(40, "s")}, {leave, times(100, "n")}},
		"hangs and rejoins":                                {{brisk, ""}, {write("rrr"), untilStall + times(12, "s")}, {leave, "s"}, {join, "sssb"}},
		"one listener of several is evicted":               {{all(join, brisk), ""}, {write("rrr"), untilStall + times(12, "s")}, {all(loseOwner, unsubscribe), "ssssbb"}},
		"a hang on the record before commit":               {{brisk, ""}, {all(write("x"), caughtUp, write("rrr")), untilStall + "b"}},
		"but not after a skip by a slow one":               {{log("rrrrxrrrrrr", 5), untilStall + "ss"}},
		"an incident teaches no patience":                  {{brisk, ""}, {write("rrr"), untilStall + times(16, "s") + times(40, "b")}, {caughtUp, "."}, {write("rrr"), untilStall + times(16, "s") + "b"}},
		"a reader that never commits":                      {{commit(noCommit), "."}, {write("rrr"), untilStall + times(200, "s")}},
		"and is deployed now and then":                     {{commit(noCommit), "."}, {write("rrr"), untilStall + "ss"}, {restart, times(10, "s")}, {restart, times(10, "s")}, {restart, times(10, "s")}},
		"but not on a poison first record":                 {{log("", noCommit), "."}, {write("xrr"), untilStall + "b"}},
		"nor on its first, from latest":                    {{log(ordinaries(900), noCommit), "."}, {write("x"), untilStall + "b"}},
		"a first record in one more partition":             {{all(brisk, sibling("", noCommit), commit(noCommit), func(w *world) { w.siblings[0].commit = 0 }), "."}, {write("rrr"), untilStall + times(16, "s") + "b"}},
	})
}

func loseOwner(w *world) { w.members = w.members[1:] }

func sibling(offsets string, at int64) func(*world) {
	return func(w *world) { w.siblings = append(w.siblings, &partitionWorld{log: []byte(offsets), commit: at}) }
}

func TestSinksThatCommitByCount(t *testing.T) {
	// perPoll records arrive, and the sink commits each hundredth, until 37 are left.
	sink := func(perPoll, total int) func(*world) {
		return func(w *world) {
			log("", 0)(w)
			for w.poll(); w.end() < int64(total); w.poll() {
				w.write(ordinaries(min(perPoll, total-len(w.log))))
				w.commit = w.end() / 100 * 100
			}
			w.polls(10)
		}
	}
	runTimelines(t, standing, map[string][]step{
		"37 wait after slow traffic": {{sink(15, 337), times(300, "s")}},
		"37 wait after fast traffic": {{sink(730, 3037), times(300, "s")}},
		"5,000 wait":                 {{sink(15, 437), times(100, "s")}, {write(ordinaries(5000)), times(7, "s") + "b"}},
		"a poison record among 37":   {{sink(15, 336), "s"}, {write("x"), "b"}},
		"stopped with 37 waiting":    {{sink(15, 337), times(100, "s")}, {leave, times(100, "n")}, {write(ordinaries(500)), times(100, "n")}},
		"deployed, and rolled back":  {{sink(15, 337), "s"}, {restart, "ss"}, {restart, times(64, "c") + times(100, "s")}},
		"deployed now and then":      {{sink(15, 337), "s"}, {restart, times(70, "s")}, {restart, times(70, "s")}, {restart, times(70, "s")}},
	})
}

func TestDeadConsumers(t *testing.T) {
	runTimelines(t, standing, map[string][]step{
		"died on a poison record":          {{caughtUp, "."}, {all(write("rrx"), leave), untilStall + "ddd"}},
		"committed, and died, in one poll": {{caughtUp, "."}, {all(write("r"), caughtUp, write("rrx"), leave), untilStall + "d"}},
		"died while its leader was away":   {{poisonAt8, "."}, {all(leave, loseLeader), "."}, {heal, "........d"}},
		"committed the poison as it died":  {{caughtUp, "."}, {all(write("rx"), caughtUp, write("rr"), leave), untilStall + "d"}},
		"and stays down for its successor": {{poisonAt8, "."}, {leave, ".......d"}, {join, "ddddddddb"}},
		"stopped on ordinary records":      {{nil, "."}, {leave, "......." + times(100, "n")}},
		"stopped before the poison came":   {{caughtUp, "."}, {leave, "."}, {write("x"), untilStall + "nn"}},
		"stopped far ahead of it":          {{write(ordinaries(600) + "x"), "."}, {leave, ".......nn"}},
		"stopped in a long batch":          {{brisk, ""}, {write("rrr"), untilStall + "ssss"}, {leave, times(100, "n")}},
		"died on its first record":         {{log("", noCommit), quiet}, {all(write("x"), leave), untilStall + "d"}},
		"died in its first batch":          {{log("rrrrrxrrrrr", noCommit), "."}, {leave, ".......d"}},
		"and the broker deletes the group": {
			{log("xrr", noCommit), "."}, {leave, ".......d"}, {func(w *world) { w.groupGone = true }, times(239, "d") + ".."},
		},
		"a reader from latest is stopped":   {{log("rrrrrxrrrrr", noCommit), quiet}, {leave, quiet}},
		"one listener of several died":      {{all(join, poisonAt8), "."}, {all(loseOwner, unsubscribe), "......." + times(20, "d")}},
		"or was taken away":                 {{join, "."}, {all(loseOwner, unsubscribe), quiet}},
		"held up by a sibling's culprit":    {{sibling("rrxr", 1), "."}, {leave, ".......d"}},
		"a live one too":                    {{sibling("rrxr", 1), untilStall + "b"}},
		"but not by another member's":       {{all(join, sibling("rrxr", 1), func(w *world) { w.siblings[0].owner = 1 }), untilStall + "ss"}},
		"always on, and deployed in a wait": {{alwaysOn, untilStall + "ss"}, {leave, "n"}, {join, untilStall + "s"}},

		"a static member is stopped":             {{all(static, brisk), ""}, {write("rrr"), untilStall + times(40, "s")}, {leave, times(100, "n")}},
		"with a session longer than 16 minutes":  {{all(static, brisk), ""}, {write("rrr"), untilStall + times(56, "s") + "bb"}, {leave, "bnnn"}},
		"a static member dies on a poison":       {{all(static, poisonAt5), untilStall + "b"}, {leave, "bbbb"}},
		"a static member's successor takes over": {{all(static, brisk), ""}, {write("rrr"), untilStall + times(40, "s")}, {all(restart, func(w *world) { w.static = false }), untilStall + "s"}},
	})
}

func TestCrashLoops(t *testing.T) {
	runTimelines(t, standing, map[string][]step{
		"members that no poll meets":    {{nil, "."}, {leave, "."}, {visit, "."}, {visit, ".....c"}},
		"five minutes apart":            {{nil, "."}, {leave, "......." + times(13, "n")}, {visit, "cc"}},
		"members that each last a time": {{nil, untilStall + "ss"}, {restart, times(10, "s")}, {restart, times(10, "s")}, {restart, "c"}},
		"on the first record, unseen by any poll": {
			{all(log("rrr", noCommit), leave), ".."}, {visit, ".."}, {visit, ".."}, {visit, "..c"},
		},
		"and its topic is learned only at the third crash": {
			{all(log("rrr", noCommit), leave), ".."}, {blindVisit, "...."}, {blindVisit, "......"}, {visit, ".cc"},
		},
		"a job with three members runs once": {{all(leave), untilStall + "n"}, {all(join, join, join), ".."}, {dropLastMember, "."}, {dropLastMember, "."}, {leave, "nnnnnnnnnn"}},
		"KIP-848 members are scaled": {
			{withEpoch, ".."}, {all(join, join), ".."}, {all(dropLastMember, join, dropLastMember), ".."}, {dropLastMember, "..ss"}, {all(join, dropLastMember), "ss"},
		},
		"the partition moves to a newcomer and back": {
			{func(w *world) { w.owner = 1 }, ".."}, {join, ".."}, {dropLastMember, ".."}, {join, "..s"}, {dropLastMember, "ss"},
		},
		"partitions are added": {{withEpoch, "..."}, {func(w *world) { w.epoch += 4 }, "..."}, {func(w *world) { w.epoch += 4 }, "..ss"}},
	})
}

// No commit ends the wait of a reader that never commits, so nothing but its members can end its page.
func TestReadersThatNeverCommit(t *testing.T) {
	reader := all(log("", noCommit), func(w *world) { w.poll() }, write("rrr"))
	crashThrice := func(w *world) {
		for range 4 {
			restart(w)
			w.polls(3)
		}
	}
	poisonNow := func(w *world) { w.write("x"); w.poisonWrittenAt = w.now.Add(time.Second) }
	retentionReaches := func(offset int64) func(*world) { return func(w *world) { w.start = offset } }
	runTimelines(t, standing, map[string][]step{
		"it reads past a poison record":       {{reader, untilStall + "ssss"}, {poisonNow, times(100, "s")}, {leave, "nn"}, {join, "."}, {write("rr"), untilStall + times(40, "s")}},
		"or dies on it":                       {{reader, untilStall + "ssss"}, {poisonNow, "s"}, {leave, "dd"}, {join, "ddddddddb"}},
		"one that is among its first records": {{reader, ".."}, {poisonNow, "......b"}},
		"it took to commits, and lost them":   {{reader, untilStall + "ssss"}, {caughtUp, "."}, {commit(noCommit), ".."}, {poisonNow, untilStall + "b"}},
		"a crash loop is mended":              {{all(reader, crashThrice), times(61, "c") + times(100, "s")}},
		"and comes back":                      {{all(reader, crashThrice), times(61, "c") + "s"}, {crashThrice, "c"}},
		"always on, and started again": {
			{all(alwaysOn, reader), untilStall + "s"}, {leave, "nnnnnnnd"}, {join, times(64, "d") + times(100, "s")},
		},
		"retention brings an old bad record near the log's start": {
			{all(reader, write(ordinaries(900)+"xrr")), untilStall + "ss"}, {retentionReaches(800), times(20, "s")}, {leave, times(20, "n")},
		},
	})
}

// A partition without a commit waits only once a new record comes, which may be long after its siblings were searched.
func TestANewConsumerStuckInAQuietPartitionPages(t *testing.T) {
	busySibling := func(w *world) { w.siblings[0].write("rr") }
	started := all(log("rxr", noCommit), sibling("", noCommit), func(w *world) { w.poisonWrittenAt = w.now.Add(-time.Hour) })
	runTimelines(t, standing, map[string][]step{
		"at its next record": {{started, ".."}, {busySibling, quiet}, {write("r"), untilStall + "b"}},
	})
}

func TestCommitsOutsideTheLog(t *testing.T) {
	belowStart := all(log(ordinaries(30), 5), func(w *world) { w.start = 20 })
	runTimelines(t, standing, map[string][]step{
		"past the end, in a quiet topic":  {{commit(5000), times(100, ".")}},
		"past the end, alive":             {{commit(5000), "."}, {write("r"), untilStall + times(56, "s") + "oo"}},
		"past the end, and it recovers":   {{commit(5000), "."}, {write("r"), "..."}, {caughtUp, quiet}},
		"past the end, and it dies":       {{commit(5000), "."}, {leave, "."}, {write("r"), untilStall + "o"}},
		"past the end, with only markers": {{commit(5000), "."}, {leave, "."}, {write("am"), quiet}},
		"before the start, in a loop":     {{belowStart, ".."}, {restart, ".."}, {restart, "....o"}},
		"no record there is at fault":     {{all(belowStart, write("x")), untilStall + "ss"}},
		"retention passes a stopped one":  {{log(ordinaries(30), 5), "."}, {leave, ".......n"}, {func(w *world) { w.start = 20 }, times(100, "n")}},
	})
}

func TestFrameworkTraces(t *testing.T) {
	dueIn := func(d time.Duration) func(*world) { return func(w *world) { w.dueAt = w.now.Add(d) } }
	deadLetter := func(offsets ...int64) func(*world) { return func(w *world) { w.deadLetters = offsets } }
	mirrored := func(w *world) { w.mirrored = true }
	runTimelines(t, standing, map[string][]step{
		"a retry waits only once it is due":  {{all(brisk, write("yyy"), dueIn(time.Hour)), times(239, ".") + "......." + times(16, "s") + "b"}},
		"always on makes no difference":      {{all(log("y", 0), leave, alwaysOn, dueIn(time.Hour)), times(200, ".")}},
		"a due time in the next century":     {{all(log("y", 0), dueIn(1e6*time.Hour)), untilStall + "s"}},
		"the last record was dead-lettered":  {{all(log("rrx", 2), deadLetter(2)), times(100, ".")}},
		"several were":                       {{all(log("rxxx", 1), deadLetter(1, 2, 3), leave, alwaysOn), times(100, ".")}},
		"later ones wait, and are innocent":  {{all(log("rrx", 2), deadLetter(2)), quiet}, {write("r"), untilStall + "ss"}},
		"dead-lettered after many attempts":  {{log("rrx", 2), untilStall + "b"}, {deadLetter(2), quiet}},
		"a mirror's copy":                    {{all(leave, mirrored, alwaysOn), quiet}, {commit(6), quiet}},
		"until a member has joined it there": {{all(leave, mirrored), quiet}, {join, "."}, {leave, "......n"}},
	})
}

func TestAfterARestartOfTheExporter(t *testing.T) {
	old := func(w *world) { w.recordAge = 25 * time.Hour }
	runTimelines(t, standing, map[string][]step{
		"dead on the very record":        {{poisonAt5, "."}, {leave, ".......d"}, {loseState, untilStall + "d"}},
		"a culprit further on":           {{all(poisonAt8, leave), untilStall + "n"}},
		"stopped lately":                 {{leave, untilStall + "n"}, {old, "nnn"}},
		"stopped over a day ago":         {{all(poisonAt5, leave, old), quiet}},
		"caught up, and then poison":     {{all(caughtUp, leave), "."}, {write("x"), untilStall + "n"}},
		"a skip leaves the group silent": {{all(poisonAt5, leave), untilStall + "d"}, {commit(6), untilStall + "n"}},
	})
}

func TestShareGroups(t *testing.T) {
	share := func(lag int64) func(*world) {
		return func(w *world) { w.kind, w.shareLag = snapshot.ShareGroup, map[int32]int64{0: lag} }
	}
	runTimelines(t, standing, map[string][]step{
		"finished, with a start offset that trails": {{share(0), times(100, ".")}},
		"hangs":       {{all(share(0), brisk), ""}, {all(write("rrr"), share(3)), untilStall + times(16, "s") + "b"}},
		"dies":        {{all(poisonAt5, share(6)), "."}, {leave, ".......d"}},
		"is stopped":  {{share(6), "."}, {leave, ".......n"}},
		"finishes up": {{share(6), untilStall + "s"}, {share(0), quiet}},
	})
}
