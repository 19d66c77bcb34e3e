package backlog

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/seeded"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const interval = 15 * time.Second

// world is one partition, and the groups that read it.
type world struct {
	*Tracker
	now      time.Time
	log      []entry
	commits  []int64
	noRead   bool
	noLookUp bool
	snap     *snapshot.Kafka
	requests int
	probes   int
	// batchUntil is the end of the first batch. Every later record is a batch of its own.
	batchUntil int64
}

type entry struct {
	written, timestamp time.Time
	marker             bool
}

func newWorld() *world { return &world{Tracker: NewTracker(true), now: time.Unix(1_800_000_000, 0)} }

// write appends records evenly over a time that ends some time ago.
func (w *world) write(n int, from, until time.Duration) {
	for i := range n {
		at := w.now.Add(-from + (from-until)*time.Duration(i)/time.Duration(n))
		w.log = append(w.log, entry{written: at, timestamp: at})
	}
}

func (w *world) poll() {
	end := int64(len(w.log))
	w.snap = &snapshot.Kafka{Health: snapshot.Health{At: w.now}, AllTopics: true}
	w.snap.Topics = []snapshot.Topic{{Name: "orders", Logs: []snapshot.Log{{Read: true, Stable: end, End: end}}}}
	for _, commit := range w.commits {
		read := snapshot.GroupTopic{Topic: &w.snap.Topics[0], Positions: []snapshot.Position{{Commit: commit, Committed: true}}}
		w.snap.Groups = append(w.snap.Groups, snapshot.Group{Topics: []snapshot.GroupTopic{read}})
	}
	w.Observe(w.snap)
	for range 5 {
		var answers []snapshot.TimeAnswer
		for _, l := range w.LookUps() {
			w.requests++
			i := slices.IndexFunc(w.log, func(e entry) bool { return e.timestamp.UnixMilli() >= l.Time.UnixMilli() })
			answers = append(answers, snapshot.TimeAnswer{Answered: !w.noLookUp, Offset: int64(i), Time: w.log[max(0, i)].timestamp})
		}
		w.TakeLookUps(answers)
	}
	var answers []snapshot.Fetched
	for _, f := range w.Probes() {
		w.requests++
		w.probes++
		answers = append(answers, w.probe(f))
	}
	w.TakeProbes(answers)
}

func (w *world) probe(f snapshot.Fetch) snapshot.Fetched {
	if w.noRead {
		return snapshot.Fetched{Next: f.From, Problem: &snapshot.Problem{Kind: snapshot.Permission}}
	}
	for offset := f.From; offset < f.Until; offset++ {
		if !w.log[offset].marker {
			return snapshot.Fetched{Next: offset + 1, RecordsUntil: w.batchUntil, Records: []snapshot.Record{{Offset: offset, Time: w.log[offset].timestamp}}}
		}
	}
	return snapshot.Fetched{Next: f.Until}
}

func (w *world) next() { w.now = w.now.Add(interval); w.poll() }

func (w *world) waited(group int) (time.Duration, bool) {
	unread, known := w.Unread(nil, &w.snap.Groups[group].Topics[0], nil)
	return w.Waited(unread), known
}

func (w *world) truth(group int) time.Duration {
	for _, e := range w.log[w.commits[group]:] {
		if !e.marker {
			return w.now.Sub(e.written)
		}
	}
	return 0
}

// wrong describes the first group whose lag is not within 30% or one poll of the truth.
func (w *world) wrong(mayBeUnknown bool) string {
	for group := range w.commits {
		got, known := w.waited(group)
		want := w.truth(group)
		if known && (got-want).Abs() > max(want*3/10, interval+time.Second) || !known && !mayBeUnknown {
			return fmt.Sprintf("the group at %d has waited %v (known %v), want %v", w.commits[group], got, known, want)
		}
	}
	return ""
}

func TestAnOldBacklogIsDatedInTheFirstPoll(t *testing.T) {
	for _, commit := range []int64{0, 499, 500, 900, 1499, 1500} {
		w := newWorld()
		w.write(500, 7*24*time.Hour, 6*24*time.Hour)
		w.write(1000, 41*time.Minute, 40*time.Minute)
		w.commits = []int64{commit}
		if w.poll(); w.wrong(false) != "" {
			t.Error(w.wrong(false))
		}
	}
}

func TestAGroupThatWorksThroughOneOldBatchIsProbedOnce(t *testing.T) {
	w := newWorld()
	w.write(100, 41*time.Minute, 40*time.Minute)
	w.log = append(w.log, entry{written: w.now.Add(-time.Hour), timestamp: w.now.Add(-time.Hour), marker: true})
	w.batchUntil = 100
	for commit := int64(0); commit < 100; commit += 11 {
		w.commits = []int64{commit}
		if w.next(); w.wrong(false) != "" || w.probes != 1 {
			t.Fatalf("%d probes up to offset %d: %s", w.probes, commit, w.wrong(false))
		}
	}
	w.commits = []int64{100}
	w.next()
	if waited, known := w.waited(0); waited != 0 || !known {
		t.Errorf("behind only a marker, the lag is %v (known %v)", waited, known)
	}
}

func TestManyGroupsCostNoMoreThanOne(t *testing.T) {
	for _, noRead := range []bool{false, true} {
		w := newWorld()
		w.noRead = noRead
		w.write(10_000, 3*time.Hour, time.Minute)
		for group := range int64(500) {
			w.commits = append(w.commits, 19*group)
		}
		for poll := 1; poll <= 5; poll++ {
			if w.next(); w.wrong(poll < 5) != "" || w.requests > 6*poll {
				t.Fatalf("poll %d took %d requests in all: %s", poll, w.requests, w.wrong(poll < 5))
			}
		}
	}
}

func TestLagFollowsBurstyTrafficThroughJitterAndGaps(t *testing.T) {
	for seed := range uint64(30) {
		random := seeded.Rand(seed)
		w := newWorld()
		w.write(random.IntN(3000), 5*time.Hour, time.Duration(random.IntN(200))*time.Minute)
		w.commits = make([]int64, 3)
		gap := interval
		for poll := range 300 {
			gapBefore := gap
			if gap = interval + time.Duration(random.IntN(100))*time.Millisecond; random.IntN(60) == 0 {
				gap = 20 * time.Minute
			}
			if w.now = w.now.Add(gap); random.IntN(3) == 0 {
				w.write(random.IntN(200), time.Duration(random.Int64N(int64(gap))), 0)
			}
			for group, pace := range []int{2, 30, 400} {
				w.commits[group] = min(int64(len(w.log)), w.commits[group]+int64(random.IntN(pace)))
			}
			// Dating three old backlogs at once may take more than the first poll.
			justBegun := poll < 2 || max(gap, gapBefore) > time.Minute
			if w.poll(); w.wrong(justBegun) != "" {
				t.Fatalf("seed %d, poll %d: %s", seed, poll, w.wrong(justBegun))
			}
		}
		if kept := len(w.topics["orders"].partitions[0].timeline); kept > 120 {
			t.Errorf("seed %d: %d readings are kept", seed, kept)
		}
	}
}

func TestMarkersAloneAreNoLag(t *testing.T) {
	w := newWorld()
	w.write(12, 2*time.Hour, time.Hour)
	for i := 3; i < 12; i++ {
		w.log[i].marker = true
	}
	w.commits = []int64{3}
	for range 2 {
		if w.next(); w.wrong(false) != "" {
			t.Fatal(w.wrong(false))
		}
	}
	if got, _ := w.waited(0); got != 0 {
		t.Errorf("got %v, want 0", got)
	}
	w.write(1, 0, 0)
	for range 10 {
		if w.next(); w.wrong(false) != "" {
			t.Fatal("after a new record: " + w.wrong(false))
		}
	}

	blind := newWorld()
	blind.noRead, blind.log, blind.commits = true, w.log[:4], []int64{3}
	blind.poll()
	if got, known := blind.waited(0); known {
		t.Errorf("a single offset that cannot be read has waited %v", got)
	}
}

func TestBadTimestampsGiveTheTimeSeen(t *testing.T) {
	for name, spoil := range map[string]func(*world, *entry){
		"absent":        func(_ *world, e *entry) { e.timestamp = time.UnixMilli(-1) },
		"in seconds":    func(_ *world, e *entry) { e.timestamp = time.UnixMilli(e.written.Unix()) },
		"in the future": func(_ *world, e *entry) { e.timestamp = e.written.AddDate(1, 0, 0) },
		"no look-ups":   func(w *world, _ *entry) { w.noLookUp, w.noRead = true, true },
	} {
		w := newWorld()
		w.write(100, 2*time.Hour, time.Hour)
		for i := range w.log {
			spoil(w, &w.log[i])
		}
		w.commits = []int64{40}
		for w.poll(); w.now.Before(newWorld().now.Add(10 * time.Minute)); {
			w.next()
		}
		if got, known := w.waited(0); !known || got < 10*time.Minute || got > 10*time.Minute+interval {
			t.Errorf("%s: got %v (known %v), want 10m", name, got, known)
		}
	}
}

func TestOneOddTimestampDoesNotMoveTheLag(t *testing.T) {
	for name, c := range map[string]struct {
		offset int
		years  int
	}{"an earlier record from the future": {10, 1}, "the waiting record from years ago": {40, -3}} {
		w := newWorld()
		w.write(100, 2*time.Hour, time.Hour)
		w.log[c.offset].timestamp = w.now.AddDate(c.years, 0, 0)
		w.commits = []int64{40}
		w.poll()
		if w.next(); w.wrong(false) != "" {
			t.Errorf("%s: %s", name, w.wrong(false))
		}
	}
}

func TestRecordsWithOldEventTimesWaitFromTheirArrival(t *testing.T) {
	w := newWorld()
	w.commits = []int64{0}
	w.poll()
	w.write(100, 0, 0)
	for i := range w.log {
		w.log[i].timestamp = w.now.AddDate(-1, 0, 0)
	}
	for range 20 {
		if w.next(); w.wrong(false) != "" {
			t.Fatal(w.wrong(false))
		}
	}
}
