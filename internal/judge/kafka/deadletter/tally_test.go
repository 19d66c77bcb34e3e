package deadletter

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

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

func TestAWeakNameCountsOnceItsSourceAppears(t *testing.T) {
	c := newCluster(Settings{}, "orders-error")
	if got := c.poll().Topics; len(got) != 0 {
		t.Errorf("without its source: got %+v", got)
	}
	c.topics["orders"] = &fakeTopic{id: 1, logs: []string{""}}
	if got := c.poll().Topics; len(got) != 1 || !slices.Equal(got[0].Sources, []string{"orders"}) {
		t.Errorf("with its source: got %+v", got)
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

func TestOneShortReadingOfALogCountsNothingTwice(t *testing.T) {
	c := newCluster(Settings{}, "orders.DLT")
	c.poll()
	var got int64
	for _, length := range []int{3000, 5, 3000, 3001} { // a former leader answers once
		c.topics["orders.DLT"].logs[0] = strings.Repeat("r", length)
		got = c.poll().Topics[0].Total
	}
	if got != 3001 {
		t.Errorf("got %d, want 3001", got)
	}
}

func TestTopicsTakeTurnsAndStayExact(t *testing.T) {
	c := newCluster(Settings{}, "a.DLT", "b.DLT", "c.DLT")
	c.poll()
	c.turns = 1
	for range 12 {
		for _, topic := range c.topics {
			topic.logs[0] += "rm"
		}
		c.poll()
	}
	c.poll()
	for _, got := range c.poll().Topics {
		if got.Total != 12 || got.Approximate {
			t.Errorf("%s has %d (approximate %v), want 12", got.Name, got.Total, got.Approximate)
		}
	}

	c.topics["a.DLT"].logs[0] += strings.Repeat("r", 5000)
	c.topics["b.DLT"].logs[0] += strings.Repeat("r", 5000)
	if got := c.poll().Topics; got[0].LastMinute < 5000 || got[1].LastMinute < 5000 {
		t.Errorf("a flood waited for its turn: %+v", got)
	}
}

func TestASteadyRateIsExactThoughPollsJitter(t *testing.T) {
	c := newCluster(Settings{}, "orders.DLT")
	for poll := range 60 {
		c.now = c.now.Add(time.Duration(poll%3-1) * 4 * time.Millisecond)
		c.topics["orders.DLT"].logs[0] += strings.Repeat("r", 200)
		if got := c.poll().Topics[0].LastMinute; poll > 4 && got != 800 {
			t.Fatalf("poll %d: %d a minute, want 800", poll, got)
		}
	}
}

func TestAFloodNamesItsOwnClassAndSource(t *testing.T) {
	c := newCluster(Settings{}, "shared-dlq", "orders", "parcels")
	run := func(polls, each int, source, class string) (last Topic) {
		for range polls {
			for range each {
				c.write("shared-dlq", headers("x-original-topic", source, "x-exception-fqcn", class))
			}
			last = c.poll().Topics[0]
		}
		return last
	}
	c.poll()
	run(8, 1000, "orders", "a.JsonException")
	run(8, 2, "orders", "a.JsonException")
	began := c.now
	got := run(6, 300, "parcels", "a.TimeoutException")
	if want := (Surge{began, began, "a.TimeoutException", "parcels"}); got.Surge != want || got.RecentException != "a.JsonException" {
		t.Errorf("got %+v and %s, want %+v and the first flood's class", got.Surge, got.RecentException, want)
	}
}

func TestTotalIsExactAndNeverFalls(t *testing.T) {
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
