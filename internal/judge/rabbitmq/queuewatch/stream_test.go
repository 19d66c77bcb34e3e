package queuewatch

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestStreams(t *testing.T) {
	type traffic = snapshot.Counters
	for name, c := range map[string]struct {
		// at gives the traffic of each poll after the first ten, which are brisk.
		at           func(poll int64) traffic
		acknowledged bool
		want         string
	}{
		"stuck with its prefetch": {func(poll int64) traffic { return traffic{Published: 30, Delivered: 10 * (1 - min(poll, 1))} }, true, "blocked"},
		"crashes at one offset": {func(poll int64) traffic {
			return traffic{Published: 30, Delivered: 10 * (1 - min(poll%8, 1))}
		}, false, "crash_loop"},
		"crashes at one offset, with no publisher": {func(poll int64) traffic { return traffic{Delivered: 10 * (1 - min(poll%4, 1))} }, false, "crash_loop"},
		"read to its end":                          {func(int64) traffic { return traffic{} }, true, ""},
		"read to its end, and not yet acknowledged": {func(poll int64) traffic {
			return traffic{Published: 1 - min(poll%10, 1), Delivered: 1 - min((poll+9)%10, 1)}
		}, true, ""},
		"read by the stream protocol, after a look": {func(poll int64) traffic { return traffic{Published: 30, Delivered: 10 * (1 - min(poll, 1))} }, false, ""},
	} {
		cluster := newCluster()
		q := cluster.queue("events", consumed)
		q.Type, cluster.acknowledged = snapshot.Stream, map[snapshot.QueueID]bool{q.QueueID: c.acknowledged}
		var got string
		for poll := int64(-10); poll < 240; poll++ {
			now := traffic{Published: 30, Delivered: 30, Settled: 30}
			if poll >= 0 {
				now = c.at(poll)
			}
			*q.Counters = q.Counters.Plus(now)
			q.Depth.Messages = q.Counters.Published
			cluster.poll(15 * time.Second)
			if got = cmp.Or(got, page(&cluster.verdicts[0])); poll >= 76 && page(&cluster.verdicts[0]) != c.want || got != "" && got != c.want {
				t.Errorf("%s: %q at poll %d, want %q", name, page(&cluster.verdicts[0]), poll, c.want)
				break
			}
		}
	}
}

// streamConsumer takes 30 messages at each poll while it works.
type streamConsumer struct {
	name      string
	hasOffset bool // it uses the stream protocol
	// works says whether it does at a poll. Otherwise it has no room, unless it filters.
	works   func(poll int) bool
	filters bool
	// catchesUp is set if it takes all that waits at once.
	catchesUp bool
	// It is there from one poll until another, or to the end if that is 0.
	from, until int
	taken       int64
}

// read lets it work through a poll, and returns what a look would show.
func (c *streamConsumer) read(q *snapshot.Queue, poll int) snapshot.Holder {
	h, held, credits := snapshot.Holder{Channel: c.name, Host: c.name}, int64(10), min(5, c.taken) // the Go client stops with half of its credit, and one with a single credit with none
	if c.works(poll) {
		takes := int64(30)
		if c.catchesUp {
			takes = q.Counters.Published - c.taken
		}
		if c.taken, held, credits = c.taken+takes, 0, 10; !c.hasOffset {
			*q.Counters = q.Counters.Plus(snapshot.Counters{Delivered: takes, Settled: takes})
		}
	} else if c.filters {
		credits = 10
	}
	if c.hasOffset {
		h.Offsets = &snapshot.StreamOffsets{Consumed: c.taken, Lag: q.Counters.Published - c.taken, Credits: credits}
	} else {
		h.Prefetch, h.Figures = 10, &snapshot.ChannelFigures{Held: held, Delivered: c.taken + held, Settled: c.taken}
	}
	return h
}

const pollsInAMinute = 4

func until(minute int) func(int) bool {
	return func(poll int) bool { return poll < minute*pollsInAMinute }
}

func once(inMinutes int) func(int) bool {
	return func(poll int) bool { return poll%(inMinutes*pollsInAMinute) == 0 }
}

// playStream returns what stood at each minute of an hour, and the number of looks. burst is appended just before minute 10,
// and nothing from the minute quietFrom. The exporter is replaced every seven minutes.
func playStream(burst int64, quietFrom int, consumers ...streamConsumer) (byMinute []string, looks int) {
	s := newSimulation(1)
	q := s.work
	q.Type = snapshot.Stream
	for poll := range 60 * pollsInAMinute {
		switch {
		case poll == 10*pollsInAMinute-1:
			q.Counters.Published += max(30, burst)
		case until(quietFrom)(poll):
			q.Counters.Published += 30
		}
		*q.Depth, s.channels = snapshot.Depth{Messages: q.Counters.Published}, nil
		for i := range consumers {
			c := &consumers[i]
			if poll < c.from*pollsInAMinute || c.until > 0 && poll >= c.until*pollsInAMinute {
				continue
			}
			q.Depth.Consumers, s.channels = q.Depth.Consumers+1, append(s.channels, c.read(q, poll))
		}
		s.at = s.at.Add(15 * time.Second)
		if s.pollAndLook(); poll%pollsInAMinute == 0 {
			var stands string
			if w := s.verdict("work").Stall(); w != nil {
				stands = string(w.Cause) + " " + w.Suspect.Host
			}
			byMinute = append(byMinute, stands)
		}
		if poll%(7*pollsInAMinute) == 1 {
			s.restartExporter(0)
		}
	}
	return byMinute, s.looks
}

func TestOneConsumerOfAStreamStops(t *testing.T) {
	type consumers = []streamConsumer
	peer := streamConsumer{name: "peer", works: until(60)}
	for _, hasOffset := range []bool{false, true} {
		for name, c := range map[string]struct {
			consumers consumers
			// want stands from one minute until another, each within two minutes. Nothing else does.
			want        string
			from, until int
		}{
			"it hangs":                         {consumers{{name: "a", works: until(10)}}, "blocked a", 25, 60},
			"it works again":                   {consumers{{name: "a", works: func(poll int) bool { return until(10)(poll) || !until(40)(poll) }}}, "blocked a", 25, 42},
			"it is mended":                     {consumers{{name: "a", works: until(10), until: 30}, {name: "b", works: until(60), from: 31}}, "blocked a", 25, 33},
			"it is restarted, and hangs again": {consumers{{name: "a", works: until(10), until: 30}, {name: "b", works: until(0), from: 31}}, "blocked a", 25, 60},
			"it is stopped for good":           {consumers{{name: "a", works: until(10), until: 30}}, "blocked a", 25, 45},
			"it has never moved":               {consumers{{name: "a", works: until(0), from: 5}}, "stuck a", 45, 60},
			"a slow one joins":                 {consumers: consumers{{name: "a", works: once(18), from: 5}}},
			"it has always been slow":          {consumers: consumers{{name: "a", works: once(17)}}},
			"it is stopped while it works":     {consumers: consumers{{name: "a", works: until(60), until: 10}}},
		} {
			for i := range c.consumers {
				c.consumers[i].hasOffset = hasOffset
			}
			got, _ := playStream(0, 60, append(c.consumers, peer)...)
			for minute, stands := range got {
				must, may := minute >= c.from+2 && minute < c.until, minute >= c.from && minute < c.until+2
				if must && stands != c.want || stands != "" && (!may || stands != c.want) {
					t.Errorf("%s, stream protocol %t: %q at minute %d", name, hasOffset, stands, minute)
					break
				}
			}
		}
	}
}

func TestAStreamsPageEndsWhenItsConsumerCatchesUpAtOnce(t *testing.T) {
	again := func(poll int) bool { return until(10)(poll) || !until(40)(poll) }
	for name, consumers := range map[string][]streamConsumer{
		"it works again":           {{name: "a", works: again, catchesUp: true}},
		"over the stream protocol": {{name: "a", works: again, catchesUp: true, hasOffset: true}},
		"it is mended":             {{name: "a", works: until(10), until: 39}, {name: "b", works: until(60), catchesUp: true, from: 40}},
	} {
		got, _ := playStream(0, 30, append(consumers, streamConsumer{name: "peer", works: until(60), catchesUp: true})...)
		if got[38] != "blocked a" || strings.Join(got[42:], "") != "" {
			t.Errorf("%s: from minute 38 on %q", name, got[38:])
		}
	}
}

func TestAStreamsOffsetMayStandStillInHealth(t *testing.T) {
	filters, _ := playStream(0, 60, streamConsumer{hasOffset: true, works: until(10), filters: true})
	inABurst, _ := playStream(4000, 60, streamConsumer{hasOffset: true, works: func(poll int) bool { return until(10)(poll) || !until(40)(poll) }})
	quiet, _ := playStream(0, 10, streamConsumer{works: until(10)}, streamConsumer{name: "peer", hasOffset: true, works: until(10), filters: true})
	if got := strings.Join(slices.Concat(filters, inABurst, quiet), ""); got != "" {
		t.Errorf("with a filter %q\nin a burst %q\nwith nothing more to read %q", filters, inABurst, quiet)
	}
}

func TestAStreamWhoseConsumersAllAcknowledgeIsNotLookedAt(t *testing.T) {
	if _, looks := playStream(0, 60, streamConsumer{name: "a", works: until(60)}, streamConsumer{name: "b", works: until(60)}); looks > 0 {
		t.Errorf("%d looks", looks)
	}
}
