package retention

import (
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/backlog"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// world is one partition of 1,000-byte records, with a reader that stands still.
type world struct {
	*Tracker
	name     string
	now      time.Time
	log      snapshot.Log
	settings snapshot.Retention
	unread   backlog.Unread
	reads    int
}

const poll = 15 * time.Second

func newWorld(name string, settings snapshot.Retention, end int64) *world {
	now := time.Unix(1_800_000_000, 0)
	return &world{Tracker: NewTracker(), name: name, now: now, log: snapshot.Log{Read: true, End: end}, settings: settings, unread: backlog.Unread{Offset: end, Arrived: now}}
}

func (w *world) snapshot() *snapshot.Kafka {
	return &snapshot.Kafka{Health: snapshot.Health{At: w.now}, Topics: []snapshot.Topic{{Name: w.name, Logs: []snapshot.Log{w.log}}}}
}

// run writes so many records before each poll, and returns the last deadline.
func (w *world) run(d time.Duration, records int64) (last Deadline) {
	for range d / poll {
		w.now, w.log.End = w.now.Add(poll), w.log.End+records
		due := w.Due(w.snapshot(), []string{w.name})
		settings := w.settings
		if settings.Sizes != nil {
			settings.Sizes = map[int32]int64{0: 1000 * (w.log.End - w.log.Start)}
		}
		w.reads += len(due)
		w.TakeSettings(due, map[string]snapshot.Retention{w.name: settings})
		last = w.Deadline(w.name, []backlog.Unread{w.unread})
	}
	return last
}

func (w *world) want(t *testing.T, got Deadline, by Limit, left time.Duration, urgent bool) {
	t.Helper()
	if got.By != by || got.Unknown || (got.At.Sub(w.now)-left).Abs() > left/10 || got.Used >= Urgent != urgent {
		t.Errorf("got %+v, %v from now; want %v by %s, urgent %v", got, got.At.Sub(w.now), left, by, urgent)
	}
}

// At 40 kB a minute, 9.6 MB last for four hours.
var sized = snapshot.Retention{Time: 7 * 24 * time.Hour, Bytes: 9_600_000, Sizes: map[int32]int64{}}

func TestSizeAtASteadyPace(t *testing.T) {
	w := newWorld("orders", sized, 5000)
	w.want(t, w.run(time.Hour, 10), BySize, 3*time.Hour, false)
	w.want(t, w.run(119*time.Minute, 10), BySize, 61*time.Minute, false)
	w.want(t, w.run(2*time.Minute, 10), BySize, 59*time.Minute, true)
	if polls := int(181 * time.Minute / poll); w.reads > polls/quickPolls+1 {
		t.Errorf("%d reads in %d polls", w.reads, polls)
	}
}

func TestABurstAfterAQuietNightIsAnnouncedBeforeThreeQuartersOfTheBytes(t *testing.T) {
	w := newWorld("orders", sized, 5000)
	w.want(t, w.run(12*time.Hour, 0), ByTime, 156*time.Hour, false)
	w.want(t, w.run(21*time.Minute, 40), BySize, 39*time.Minute, true)
}

// trim deletes 600 records every 15 minutes, as many as are written.
func (w *world) trim(times int) (last Deadline) {
	for range times {
		w.log.Start += 600
		last = w.run(15*time.Minute, 10)
	}
	return last
}

func TestThePaceOfTheLogsStartStandsIn(t *testing.T) {
	for name, settings := range map[string]snapshot.Retention{"no settings": {Refused: true}, "no sizes": {Time: sized.Time, Bytes: sized.Bytes}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld("orders", settings, 9600)
			w.run(15*time.Minute, 10)
			if got := w.trim(1); got.By == ByPace || got.Unknown != settings.Refused {
				t.Errorf("after one move, which may be a purge: %+v", got)
			}
			w.want(t, w.trim(2), ByPace, 3*time.Hour, false)
			saved := w.Memory()
			w.Tracker = NewTracker()
			w.Recall(saved, w.snapshot())
			w.want(t, w.run(poll, 10), ByPace, 3*time.Hour, false)
			w.want(t, w.trim(9), ByPace, 45*time.Minute, true)
			if got := w.run(2*time.Hour, 10); got.By == ByPace {
				t.Errorf("long after the start has stopped: %+v", got)
			}
		})
	}
}

func TestATopicThatStreamsPurgesHasNoPace(t *testing.T) {
	w := newWorld("shop-KSTREAM-AGGREGATE-STATE-STORE-0000000001-repartition", snapshot.Retention{Refused: true}, 2400)
	if got := w.trim(4); got != (Deadline{}) {
		t.Errorf("got %+v", got)
	}
}
