package drift

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/read/kafka"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// A writer gives the value of a topic's i-th record.
type writer func(i int) string

func layout(format string) writer {
	return func(i int) string { return strings.ReplaceAll(format, "#", strconv.Itoa(1000+i*7%900)) }
}

// every makes one record in n the other writer's.
func (w writer) every(n int, other writer) writer {
	return func(i int) string { return []writer{other, w}[min(1, i%n)](i) }
}

var (
	good     = layout(`{"id": #, "amount": #, "customer": "SECRET-#", "type": "order"}`)
	renamed  = layout(`{"id": #, "total": #, "customer": "SECRET-#", "type": "order"}`)
	mistyped = layout(`{"id": #, "amount": "#", "customer": "SECRET-#", "type": "order"}`)
	gone     = layout(`{"id": #, "customer": "SECRET-#", "type": "order"}`)
	cutOff   = layout(`{"id": #, "amo`)
)

// stretch is a run of one writer's records in each partition. A log holds no more than that, so it can be of any length.
type stretch struct {
	until int64
	write writer
}

// cluster has topics that all hold the same records, written to their partitions in turn.
type cluster struct {
	*testing.T
	topics, partitions int
	log                []stretch
	start              int64
	only               string // if it is set, the other topics hold only good records
	now                time.Time
	sampler            *Sampler
	changes            []Change
	spent              kafka.Spent
}

var epoch = time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)

func newCluster(t *testing.T, topics, partitions int) *cluster {
	c := &cluster{T: t, topics: topics, partitions: partitions, now: epoch.Add(time.Hour), log: []stretch{{}}}
	c.sampler = New(c.fetch, nil)
	return c
}

func (c *cluster) end() int64 { return c.log[len(c.log)-1].until }

func (c *cluster) write(n int64, w writer) *cluster {
	c.log = append(c.log, stretch{c.end() + n, w})
	return c
}

func (c *cluster) fetch(_ context.Context, fetches []snapshot.Fetch, budget kafka.Budget, _ kafka.Keep) (answers []snapshot.Fetched) {
	spent := kafka.Spent{Requests: 1}
	for _, f := range fetches {
		if f.From < c.start || f.Until > c.end() {
			c.Errorf("%+v lies outside the log", f)
		}
		answer, in := snapshot.Fetched{Next: f.Until}, 0
		for offset := f.From; offset < f.Until; offset++ {
			for c.log[in].until <= offset {
				in++
			}
			record := snapshot.Record{Offset: offset, Time: epoch.Add(time.Duration(offset) * time.Millisecond)}
			write := c.log[in].write
			if c.only != "" && f.Topic != c.only {
				write = good
			}
			if write != nil {
				record.Value = []byte(write(int(offset)*c.partitions + int(f.Partition)))
			}
			answer.Records, spent.Bytes = append(answer.Records, record), spent.Bytes+len(record.Value)
		}
		answers = append(answers, answer)
	}
	for _, total := range []*kafka.Spent{budget.Spent, &c.spent} {
		total.Requests, total.Bytes = total.Requests+spent.Requests, total.Bytes+spent.Bytes
	}
	return answers
}

func (c *cluster) poll() {
	var topics []*snapshot.Topic
	for i := range c.topics {
		topic := &snapshot.Topic{Name: fmt.Sprint("orders-", i)}
		for range c.partitions {
			topic.Logs = append(topic.Logs, snapshot.Log{Read: true, Start: c.start, Stable: c.end(), End: c.end()})
		}
		topics = append(topics, topic)
	}
	c.now = c.now.Add(15 * time.Second)
	c.changes = c.sampler.Sample(c.now, topics, true)
	c.sampler.Wait()
}

// turn polls until a lone topic has had its turn, and the result is known.
func (c *cluster) turn() *cluster {
	for range restPolls + 1 {
		c.poll()
	}
	return c
}

func (c *cluster) restart() *cluster {
	saved, err := json.Marshal(c.sampler.Memory())
	var topics []Topic
	if err != nil || strings.Contains(string(saved), "SECRET") || strings.Contains(string(saved), `order"`) || json.Unmarshal(saved, &topics) != nil {
		c.Fatalf("saved %s: %v", saved, err)
	}
	c.sampler = New(c.fetch, nil)
	c.sampler.Recall(topics)
	return c
}

func (c *cluster) expire() *cluster {
	c.start = c.end()
	return c
}

func (c *cluster) later(d time.Duration) *cluster {
	c.now = c.now.Add(d)
	return c
}

// want takes a prefix of "offset share% detail", or "none".
func (c *cluster) want(want string) *cluster {
	c.Helper()
	got := "none"
	for _, change := range c.turn().changes {
		got = fmt.Sprintf("%d %.0f%% %s", change.Offset, 100*change.NewestShare, change.Detail)
	}
	if !strings.HasPrefix(got, want) {
		c.Errorf("with the log's end at %d:\ngot  %s\nwant %s", c.end(), got, want)
	}
	return c
}

func TestWhatIsAChange(t *testing.T) {
	framed := func(id string) writer { return layout("\x00\x00\x00\x00" + id + "\x08#") }
	events := good.every(2, layout(`{"id": #, "type": "viewed"}`))
	for name, c := range map[string]struct {
		old, new writer
		want     string
	}{
		"renamed":               {good, renamed, `600 100% field "amount" was renamed`},
		"two renamed":           {good, layout(`{"id": #, "total": #, "client": "c#", "type": "order"}`), `600 100% field "amount" is missing`},
		"another type":          {good, mistyped, `600 100% field "amount" is a string and not a number`},
		"gone":                  {good, gone, `600 100% field "amount" is missing`},
		"cut off":               {good, cutOff, "600 100% the value is not valid JSON"},
		"another format":        {good, framed("\x01"), "600 100% the value is framed"},
		"one producer of four":  {good, good.every(4, renamed), `600 25% field "amount" was renamed`},
		"one record in ten":     {good, good.every(10, mistyped), "600 10%"},
		"in one kind of event":  {events, mistyped.every(2, layout(`{"id": #, "type": "viewed"}`)), "601 50% a field is a string"},
		"after one that lacked": {good.every(450, gone), gone, `600 100% field "amount" is missing`},
		"junk turns to all":     {good.every(30, cutOff), cutOff, "800 100% the value is malformed"},

		"as before":            {good, good, "none"},
		"a new field":          {good, layout(`{"id": #, "amount": #, "customer": "c#", "type": "order", "gift": true}`), "none"},
		"a new kind of event":  {good, layout(`{"id": #, "reason": "r#", "customer": "c#", "type": "refund"}`), "none"},
		"a kind with no name":  {good, layout(`{"id": #, "ping": true, "host": "h#"}`), "none"},
		"one kind for a while": {events, layout(`{"id": #, "type": "viewed"}`), "none"},
		"an optional field":    {good.every(20, gone), gone, "none"},
		"some lack a field":    {good, good.every(5, gone), "none"},
		"nulls":                {good, layout(`{"id": #, "amount": null, "customer": "c#", "type": "order"}`), "none"},
		"tombstones":           {good, nil, "none"},
		"a few broken":         {good, good.every(40, cutOff), "none"},
		"a schema not known":   {framed("\x01"), framed("\x02"), "none"},
	} {
		t.Run(name, func(t *testing.T) {
			newCluster(t, 1, 1).write(400, c.old).want("none").write(200, c.old).want("none").write(400, c.new).want(c.want)
		})
	}
}

func TestStories(t *testing.T) {
	const open = "400 100% "
	watched := func(t *testing.T) *cluster { return newCluster(t, 1, 1).write(400, good).want("none") }
	for name, story := range map[string]func(*testing.T){
		"it takes many, however slowly they come": func(t *testing.T) {
			c := watched(t).write(20, good).want("none")
			for range 10 {
				c.write(1, mistyped).write(3, good).want("none")
			}
			c.write(1, mistyped).want("420 27%")
		},
		"a rollback ends it, and the next has its own start": func(t *testing.T) {
			watched(t).write(400, renamed).want(open).write(10, good).want("400").write(10, good).want("none").write(30, mistyped).want("820 100%")
		},
		"a short run that lacks a field": func(t *testing.T) {
			watched(t).write(175, good).write(25, gone).want("none").write(5, gone).want("575 100%")
		},
		"a burst that is over": func(t *testing.T) {
			watched(t).write(50, mistyped).write(100, good).want("none").write(50, mistyped).want("550 100%")
		},
		"a slow rollout does not become the norm": func(t *testing.T) {
			c := watched(t)
			for range 8 {
				c.write(200, good.every(40, renamed)).want("none")
			}
			c.write(200, renamed).want("2000 100%")
		},
		"it begins at the very end of a sample": func(t *testing.T) {
			watched(t).write(195, good).write(5, gone).want("none").write(200, gone).want("595 100%")
		},
		"the first among a hundred million": func(t *testing.T) {
			c := watched(t).later(10*time.Hour).write(31_415_926, good).write(70_000_000, renamed).want("31416326 100%")
			if since := epoch.Add(31_416_326 * time.Millisecond); !c.changes[0].Since.Equal(since) || c.spent.Requests > 30 {
				t.Errorf("got %+v after %d requests, and the record is of %v", c.changes[0], c.spent.Requests, since)
			}
		},
		"a day makes it the norm": func(t *testing.T) {
			watched(t).write(400, renamed).want(open).later(NormAfter-time.Hour).write(400, renamed).want(open).
				later(time.Hour).want("none").write(400, renamed).want("none").write(400, good).want(`1600 100% field "total" was renamed`)
		},
		"a restart does not": func(t *testing.T) {
			watched(t).write(4000, renamed).want(open).restart().write(4000, renamed).want(open).restart().write(50, good).want("none")
		},
		"it begins while the exporter is away": func(t *testing.T) { watched(t).restart().write(4000, renamed).want(open) },
		"retention takes the old records first": func(t *testing.T) {
			watched(t).restart().expire().write(100, renamed).want(open+`field "amount" is missing`).write(100, renamed).want(open).write(50, good).want("none")
		},
		"retention takes them later": func(t *testing.T) {
			watched(t).write(400, good.every(4, mistyped)).want("400 25%").expire().write(400, good.every(4, mistyped)).want("400 25%").write(50, good).want("none")
		},
		"a new field after retention": func(t *testing.T) {
			watched(t).expire().write(100, layout(`{"id": #, "amount": #, "customer": "c#", "type": "order", "gift": true}`)).want("none")
		},
		"just before the install": func(t *testing.T) { newCluster(t, 1, 1).write(400, good).write(400, renamed).want(open) },
		"long before the install": func(t *testing.T) {
			newCluster(t, 1, 1).write(400, good).write(400, renamed).later(NormAfter).want("none").write(400, renamed).want("none")
		},
		"a new topic": func(t *testing.T) {
			newCluster(t, 1, 1).want("none").write(50, good).want("none").write(30, mistyped).want("50 100%")
		},
		"other elements in a new topic": func(t *testing.T) {
			newCluster(t, 1, 1).write(40, layout(`{"odds": [{"id": #, "back": #}]}`)).want("none").write(40, layout(`{"odds": [{"id": #, "lay": #}]}`)).want("none")
		},
		"spread thinly over many partitions": func(t *testing.T) {
			newCluster(t, 1, 50).write(8, good).want("none").write(8, renamed).want("8 100%").write(2, good).want("none")
		},
		"a topic that is made anew": func(t *testing.T) {
			c := watched(t).write(400, renamed).want(open)
			c.log = []stretch{{}}
			c.write(100, mistyped).want("none")
		},
	} {
		t.Run(name, story)
	}
}

func TestTheLastOfFiveHundredBusyTopics(t *testing.T) {
	c := newCluster(t, 500, 3)
	c.only = "orders-499"
	for range 20 {
		c.write(1000, good).poll()
	}
	polls := 0
	for c.spent = (kafka.Spent{}); len(c.changes) == 0 && polls <= 60; polls++ {
		c.write(1000, renamed).poll()
	}
	if t.Logf("%d polls, %+v", polls, c.spent); polls > 60 || c.changes[0].Offset != 20_000 {
		t.Errorf("got %+v after %d polls", c.changes, polls)
	}
}

func TestTheCostStaysWithinItsBudgetAtAnyTraffic(t *testing.T) {
	const polls = 4
	large := layout(`{"id": #, "scan": "` + strings.Repeat("x", 30_000) + `"}`)
	var spent []kafka.Spent
	for _, perPoll := range []int64{2000, 2_000_000} {
		c := newCluster(t, 100, 1)
		for range polls {
			c.write(perPoll, large).poll()
		}
		spent = append(spent, c.spent)
	}
	if oneVisit := 2 * readBudget.Bytes; spent[0] != spent[1] || spent[0].Bytes > polls*BytesPerPoll+oneVisit {
		t.Errorf("spent %+v", spent)
	}
}
