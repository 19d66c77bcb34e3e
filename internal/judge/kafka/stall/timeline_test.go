package stall

import (
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// step changes the world, and then polls. Each letter of want is one poll's verdict:
// . nothing, b blocked, c crash_loop, d down, o out_of_range, n no_consumer, s slow, t stuck; upper case if not verified.
// Eight intervals make stall-after, so the ninth poll that sees records wait is the first stall.
type step struct {
	do   func(*world)
	want string
}

const (
	untilStall = "........"
	quiet      = "...................."
)

func letter(p Partition) string {
	if !p.Stalled() {
		return "."
	}
	short := string(p.Stall.Cause[:1])
	if p.Stall.Cause == Stuck {
		short = "t"
	}
	if !p.Stall.Verified {
		return strings.ToUpper(short)
	}
	return short
}

func write(offsets string) func(*world) { return func(w *world) { w.write(offsets) } }
func commit(offset int64) func(*world)  { return func(w *world) { w.commit = offset } }

func log(offsets string, at int64) func(*world) {
	return func(w *world) { w.log, w.commit = []byte(offsets), at }
}

func all(changes ...func(*world)) func(*world) {
	return func(w *world) {
		for _, change := range changes {
			change(w)
		}
	}
}

var (
	join        = (*world).join
	leave       = (*world).leave
	restart     = all(leave, join)
	alwaysOn    = func(w *world) { w.rule.AlwaysOn = true }
	noProbe     = func(w *world) { w.noProbe = true }
	withEpoch   = func(w *world) { w.kind, w.epoch = snapshot.ConsumerGroup, 2 }
	unsubscribe = func(w *world) { w.unsubscribed = true }
	resubscribe = func(w *world) { w.unsubscribed = false }
	loseLeader  = func(w *world) { w.leaderDown = true }
	loseGroups  = func(w *world) { w.coordinatorDown = true }
	heal        = func(w *world) { w.leaderDown, w.coordinatorDown, w.groupGone = false, false, false }
)

var stalledTimelines = map[string][]step{
	"a poison record, until it is skipped": {{nil, untilStall + "bbb"}, {commit(11), "..."}},
	"the last record":                      {{log("rrrrrr", 5), untilStall + "b"}},
	"behind aborted transactions":          {{log("rrrmaaamaaamr", 3), untilStall + "b"}},
	"the first record":                     {{log("", noCommit), "..."}, {write("r"), untilStall + "b"}},
	"no commit, and then a new record":     {{commit(noCommit), quiet}, {write("r"), untilStall + "b"}},
	"while the log grows":                  {{nil, "...."}, {write("rr"), "....b"}, {write("r"), "b"}},
	"a rebalance does not restart it":      {{nil, "...."}, {join, "....b"}},
	"an evicted consumer stays blocked":    {{nil, untilStall + "b"}, {leave, "bbbbbbbbbbbb"}, {join, "bb"}},
	"members that cannot be read":          {{func(w *world) { w.undescribed = true }, untilStall + "b"}},
	"retention passes a stuck consumer":    {{nil, untilStall + "b"}, {func(w *world) { w.start = 8 }, "bb"}},

	"a crash loop, mostly empty": {{nil, "."}, {leave, ".."}, {join, "."}, {leave, "....cc"}, {join, "c"}, {leave, "cccccccccc"}},
	"a crash loop, never empty":  {{nil, ".."}, {restart, ".."}, {restart, "....c"}},
	"a crash loop between polls, seen in the epoch": {
		{all(leave, withEpoch), "."}, {all(join, leave), "."}, {all(join, leave), "......nc"},
	},
	"a crash loop on the first record": {
		{log("", noCommit), ".."}, {write("r"), "."}, {leave, "."}, {join, "."}, {leave, "."}, {join, "."}, {leave, "...c"},
	},
	"a crash loop beside a member on another topic": {
		{nil, "."}, {all(restart, unsubscribe), "."}, {all(join, resubscribe), "."}, {all(restart, unsubscribe), "."},
		{all(join, resubscribe), "."}, {all(restart, unsubscribe), "...c"},
	},
	"blocked, and then crashing": {{nil, untilStall + "b"}, {restart, "b"}, {restart, "c"}},

	"always on, and empty from the start": {{all(leave, alwaysOn), untilStall + "dd"}},
	"always on, and back but still stuck": {{all(leave, alwaysOn), untilStall + "d"}, {join, "ddddddddb"}},
	"always on, dead with no commit":      {{all(alwaysOn, commit(noCommit)), "..."}, {leave, ".......d"}},

	"a stopped group":                 {{nil, "."}, {leave, ".......nn"}},
	"many members stopped one by one": {{all(join, join), "."}, {func(w *world) { w.members = w.members[1:] }, "."}, {leave, "......nn"}},
	"a consumer that uses assign":     {{all(leave, commit(2)), ".."}, {commit(5), untilStall + "n"}},
	"a group that is new":             {{all(leave, func(w *world) { w.groupGone = true }), ".."}, {heal, untilStall + "n"}},
	"a new owner has its full time":   {{nil, "."}, {leave, ".......nnn"}, {join, untilStall + "b"}},
	"so has an idle group's":          {{leave, quiet}, {join, untilStall + "b"}},

	"without a probe, lag above 1":       {{noProbe, untilStall + "B"}},
	"without a probe, from the lag of 2": {{all(noProbe, log("rrrm", 3)), quiet}, {write("rm"), untilStall + "B"}},
	"a record that comes after a marker": {{log("rrrm", 3), "..."}, {write("r"), untilStall + "b"}},
	"after a marker, on a busy topic":    {{log("rrrm", 3), "."}, {write("rm"), "."}, {write("rm"), "."}, {write("rm"), "."}, {write("rm"), ".....b"}},
	"a record long after a marker":       {{log("rrrm", 3), quiet}, {write("r"), untilStall + "b"}},
	"beyond the tolerated lag":           {{all(log("rrrrr", 4), func(w *world) { w.rule.ToleratedLag = 1 }), quiet}, {write("r"), untilStall + "b"}},

	"a lost leader pauses the clock":      {{nil, "....."}, {loseLeader, quiet}, {heal, "....b"}},
	"a lost coordinator pauses the clock": {{nil, "....."}, {loseGroups, quiet}, {heal, "....b"}},
	"a stall is back after a fault":       {{nil, untilStall + "b"}, {loseGroups, "..."}, {heal, "b"}},
	"and after one missed listing":        {{nil, untilStall + "b"}, {func(w *world) { w.groupGone = true }, "."}, {heal, "b"}},
}

var healthyTimelines = map[string][]step{
	"caught up":                                  {{commit(11), quiet}},
	"an empty topic":                             {{log("", noCommit), quiet}},
	"a first record after a lull":                {{commit(11), quiet}, {write("r"), untilStall}, {commit(12), quiet}},
	"far behind but advancing":                   {{commit(1), untilStall}, {commit(2), untilStall}, {commit(3), untilStall}},
	"a rewind":                                   {{nil, untilStall}, {commit(0), untilStall}},
	"a marker":                                   {{log("rrrm", 3), quiet}},
	"a marker, without a probe":                  {{all(noProbe, log("rrrm", 3)), quiet}},
	"aborted transactions":                       {{log("rrrmaaamaaam", 3), quiet}, {write("aam"), quiet}},
	"more than one probe can pass":               {{all(log("r"+strings.Repeat("a", 100), 1), func(w *world) { w.probeReach = 7 }), quiet + quiet}},
	"an open transaction":                        {{func(w *world) { w.openFrom = 5 }, quiet}},
	"a marker before an open one":                {{all(log("rrrmrrr", 3), func(w *world) { w.openFrom = 4 }), quiet}},
	"old records and no commit":                  {{commit(noCommit), quiet}},
	"no commit, and a new marker":                {{commit(noCommit), "..."}, {write("aam"), quiet}},
	"a topic no longer subscribed":               {{nil, "..."}, {all(restart, unsubscribe), quiet}, {leave, quiet}},
	"unsubscribed, and redeployed":               {{unsubscribe, ".."}, {restart, ".."}, {restart, ".."}, {restart, quiet}},
	"retention left nothing to read":             {{func(w *world) { w.start = 11 }, quiet}},
	"a commit beyond the end, and no new record": {{commit(1000), quiet}},
	"a deleted topic":                            {{nil, untilStall}, {func(w *world) { w.topicGone = true }, quiet}},
	"a re-created topic":                         {{nil, untilStall}, {func(w *world) { w.topicID++ }, untilStall}},
	"an idle group":                              {{leave, quiet}, {write("rrr"), quiet}},
	"always on, and caught up":                   {{all(leave, alwaysOn, commit(11)), quiet}},
	"a partition with no leader":                 {{nil, "."}, {loseLeader, quiet}, {heal, "."}},
}

func TestStalled(t *testing.T)      { runTimelines(t, impatient, stalledTimelines) }
func TestNeverStalled(t *testing.T) { runTimelines(t, impatient, healthyTimelines) }

func runTimelines(t *testing.T, begin func() *world, timelines map[string][]step) {
	for name, steps := range timelines {
		t.Run(name, func(t *testing.T) { playTimeline(t, begin(), steps, false) })
		t.Run(name+", with a restart at every second poll", func(t *testing.T) { playTimeline(t, begin(), steps, true) })
	}
}

// playTimeline leaves out the restart after a poll that doubted its reading, and before a step, which may look at the members.
func playTimeline(t *testing.T, w *world, steps []step, restarts bool) {
	var got, want strings.Builder
	for _, s := range steps {
		if s.do != nil {
			s.do(w)
		}
		for i := range len(s.want) {
			got.WriteString(letter(w.poll()))
			if restarts && i < len(s.want)-1 && w.history.now.whole && w.polled > 1 {
				w.restartExporter()
			}
		}
		got.WriteString("|")
		want.WriteString(s.want + "|")
	}
	if got.String() != want.String() {
		t.Errorf("\n got %s\nwant %s", &got, &want)
	}
}
