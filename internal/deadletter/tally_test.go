package deadletter

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/poisonwatch/poisonwatch/internal/pattern"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// fakeTopic holds one byte for each offset: 'r' for a record, any other for a marker or an aborted record.
type fakeTopic struct {
	id    byte
	logs  []string
	start int64 // of partition 0
}

type cluster struct {
	tally   *Tally
	now     time.Time
	topics  map[string]*fakeTopic
	unread  bool
	problem *snapshot.Problem
	headers func(offset int64) []snapshot.Header
}

func newCluster(settings Settings, topics ...string) *cluster {
	c := &cluster{tally: NewTally(settings), now: time.Unix(1_700_000_000, 0), topics: map[string]*fakeTopic{}}
	for _, name := range topics {
		c.topics[name] = &fakeTopic{id: 1, logs: []string{""}}
	}
	return c
}

func (c *cluster) poll() Counts {
	c.now = c.now.Add(15 * time.Second)
	snap := &snapshot.Kafka{Health: snapshot.Health{At: c.now, Up: true}, Started: c.now, AllTopics: true}
	for _, name := range slices.Sorted(maps.Keys(c.topics)) {
		snap.Topics = append(snap.Topics, snapshot.Topic{Name: name, ID: [16]byte{c.topics[name].id}, Logs: make([]snapshot.Log, len(c.topics[name].logs))})
	}
	for _, name := range c.tally.Discover(snap) {
		if fake := c.topics[name]; fake != nil && !c.unread {
			logs := snap.Topic(name).Logs
			for i, log := range fake.logs {
				logs[i] = snapshot.Log{Read: true, Stable: int64(len(log)), End: int64(len(log))}
			}
			logs[0].Start = fake.start
		}
	}
	var answers []snapshot.Fetched
	for _, f := range c.tally.Fetches(snap) {
		answers = append(answers, c.answer(f))
	}
	return c.tally.Count(snap, answers)
}

func (c *cluster) answer(f snapshot.Fetch) snapshot.Fetched {
	if c.problem != nil {
		return snapshot.Fetched{Next: f.From, Problem: c.problem}
	}
	out := snapshot.Fetched{Next: f.Until}
	for offset := f.From; offset < f.Until; offset++ {
		if c.topics[f.Topic].logs[f.Partition][offset] == 'r' {
			out.Records = append(out.Records, snapshot.Record{Offset: offset})
			if c.headers != nil {
				out.Records[len(out.Records)-1].Headers = c.headers(offset)
			}
		}
	}
	return out
}

func TestTotalTimeline(t *testing.T) {
	c := newCluster(Settings{}, "orders-dlt")
	dlt := c.topics["orders-dlt"]
	for _, s := range []struct {
		name        string
		do          func()
		want        int64
		approximate bool
	}{
		{"what was there is no arrival", func() { dlt.logs[0] = "rrrr" }, 0, false},
		{"markers and aborted records", func() { dlt.logs[0] += "rmaamrm" }, 2, false},
		{"a new partition", func() { dlt.logs = append(dlt.logs, "rrr") }, 5, false},
		{"retention of what was counted", func() { dlt.start = 11 }, 5, false},
		{"made again", func() { *dlt = fakeTopic{id: 2, logs: []string{"r"}} }, 6, false},
		{"made again after a while", func() {
			delete(c.topics, "orders-dlt")
			if got := c.poll().Topics; len(got) != 0 {
				t.Errorf("a deleted topic is still there: %v", got)
			}
			*dlt, c.topics["orders-dlt"] = fakeTopic{id: 3, logs: []string{"rr"}}, dlt
		}, 8, false},
		{"a failed fetch waits a poll", func() { dlt.logs[0] += "rm"; c.problem = &snapshot.Problem{Kind: snapshot.Timeout} }, 8, false},
		{"and then counts exactly", func() { c.problem = nil }, 9, false},
		{"a refusal counts offsets at once", func() { dlt.logs[0] += "rm"; c.problem = &snapshot.Problem{Kind: snapshot.Permission} }, 11, true},
	} {
		s.do()
		if got := c.poll().Topics[0]; got.Total != s.want || got.Approximate != s.approximate {
			t.Fatalf("%s: got %d (approximate %v), want %d (%v)", s.name, got.Total, got.Approximate, s.want, s.approximate)
		}
	}
}

func TestALaterTopicCountsFromItsFirstRecord(t *testing.T) {
	c := newCluster(Settings{}, "orders")
	c.topics["orders"].logs[0] = "rrrrr"
	c.poll()
	c.topics["orders.DLT"] = &fakeTopic{id: 1, logs: []string{"rrr"}}
	c.poll()
	c.topics["orders"].logs[0] += "rr"
	got := c.poll()
	if got.Topics[0].Total != 3 || !slices.Equal(got.Inflows, []Inflow{{"orders", 2}}) {
		t.Errorf("got %+v", got)
	}
}

func TestAnOldTopicFirstReadLaterHasNoArrivals(t *testing.T) {
	c := newCluster(Settings{}, "orders.DLT")
	c.topics["orders.DLT"].logs[0], c.unread = "rrr", true
	if got := c.poll().Topics; len(got) != 0 {
		t.Errorf("an unread topic has a count: %+v", got)
	}
	c.unread = false
	if got := c.poll().Topics[0]; got.Total != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestHeadersGiveBoundedClassesAndRealSources(t *testing.T) {
	c := newCluster(Settings{}, "shared-dlq", "t1", "t2")
	c.headers = func(offset int64) []snapshot.Header {
		return headers("exception-type", fmt.Sprint("a.Bad", offset), "x-original-topic", fmt.Sprint("t", offset))
	}
	c.poll()
	c.topics["shared-dlq"].logs[0] = string(slices.Repeat([]byte("r"), 25))
	got := c.poll().Topics[0]
	if len(got.Exceptions) != 21 || got.Exceptions[0] != (Exception{"other", 5}) || !slices.Equal(got.Sources, []string{"t1", "t2"}) {
		t.Errorf("got %+v", got)
	}
}

func TestSettings(t *testing.T) {
	c := newCluster(Settings{
		Topics:      pattern.Filter{Include: pattern.Must("orders", "dlt-*")},
		DeadLetters: pattern.Amendment{Include: pattern.Must("graveyard"), Exclude: pattern.Must("dlt-ledger")},
		Sources:     map[string][]string{"rejects": {"orders"}},
	}, "orders", "orders.DLT", "other.DLT", "graveyard", "dlt-ledger", "rejects")
	var got []string
	for _, topic := range c.poll().Topics {
		got = append(got, fmt.Sprint(topic.Name, topic.Sources))
	}
	if want := []string{"graveyard[]", "orders.DLT[orders]", "rejects[orders]"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnOutagesBacklogIsNoFlood(t *testing.T) {
	c := newCluster(Settings{}, "orders.DLT")
	c.poll()
	c.now = c.now.Add(10*time.Minute - 15*time.Second)
	c.topics["orders.DLT"].logs[0] = string(slices.Repeat([]byte("r"), 2000))
	if got := c.poll().Topics[0]; got.LastMinute != 200 || got.Recent != 2000 {
		t.Errorf("%d in the last minute, %d recent", got.LastMinute, got.Recent)
	}
}

func TestTotalIsExactAndNeverFalls(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		c := newCluster(Settings{}, "orders.DLT")
		dlt := c.topics["orders.DLT"]
		c.poll()
		var written int64
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				dlt.logs[rapid.IntRange(0, len(dlt.logs)-1).Draw(t, "partition")] += "rmaam"
				written++
			},
			"add a partition": func(*rapid.T) { dlt.logs, written = append(dlt.logs, "r"), written+1 },
			"retention":       func(*rapid.T) { dlt.start = int64(len(dlt.logs[0])) },
			"make again":      func(*rapid.T) { *dlt, written = fakeTopic{id: dlt.id + 1, logs: []string{"rr"}}, written+2 },
			"outage":          func(*rapid.T) { c.unread = true; c.poll(); c.unread = false },
			"": func(t *rapid.T) {
				if got := c.poll().Topics[0]; got.Total != written || got.Approximate {
					t.Fatalf("got %d (approximate %v), want %d", got.Total, got.Approximate, written)
				}
			},
		})
	})
}
