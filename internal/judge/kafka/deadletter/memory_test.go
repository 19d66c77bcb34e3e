package deadletter

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// restart hands the memory to a new tally, through JSON, after the exporter has been away for some time.
func (c *cluster) restart(t interface{ Fatal(...any) }, away time.Duration) {
	var m Memory
	if text, err := json.Marshal(c.tally.Memory()); err != nil || json.Unmarshal(text, &m) != nil {
		t.Fatal("the memory does not go through JSON: ", err)
	}
	c.tally, c.now = NewTally(c.tally.settings), c.now.Add(away)
	c.tally.Recall(m)
}

// billing is a group that has read all of topic orders.
func billing() *cluster {
	c := newCluster(Settings{FailingAfter: 2 * time.Minute}, "orders", "orders.DLT")
	c.now = c.now.UTC()
	c.handle(0, 0)
	c.poll()
	return c
}

func (c *cluster) handle(good, bad int) {
	for i := range good + bad {
		if offset := c.write("orders", nil); i >= good {
			c.write("orders.DLT", springLetter("orders", "billing", offset))
		}
	}
	c.topics["orders"].commits["billing"] = int64(len(c.topics["orders"].logs[0]))
}

func TestARestartChangesNoCount(t *testing.T) {
	paces := [][2]int{{0, 0}, {20, 0}, {20, 1}, {0, 1}, {0, 10}, {2, 40}}
	rapid.Check(t, func(t *rapid.T) {
		steady, restarted := billing(), billing()
		for _, c := range []*cluster{steady, restarted} {
			c.handle(9, 1)
			c.poll()
		}
		for range 3 {
			pace := rapid.SampledFrom(paces).Draw(t, "good and bad records in a poll")
			for range rapid.IntRange(1, 14).Draw(t, "polls") {
				if rapid.IntRange(0, 5).Draw(t, "restart") == 0 {
					restarted.restart(t, 0)
				}
				jitter := time.Duration(rapid.IntRange(-900, 900).Draw(t, "jitter")) * time.Millisecond
				var got [2]Counts
				for i, c := range []*cluster{steady, restarted} {
					c.handle(pace[0], pace[1])
					c.now = c.now.Add(jitter)
					got[i] = c.poll()
					got[i].Topics[0].Totals = nil // the plot leaves out the middle of a flat stretch
				}
				if !reflect.DeepEqual(got[0], got[1]) {
					t.Fatalf("\n     got %+v\nrestarted %+v", got[0], got[1])
				}
			}
		}
	})
}

func TestLettersOfAnAbsenceAreSpreadOverIt(t *testing.T) {
	for name, firstPoll := range map[string]func(*cluster){
		"read at once":        func(*cluster) {},
		"the fetch fails":     func(c *cluster) { c.problem = &snapshot.Problem{Kind: snapshot.Timeout}; c.poll() },
		"the log is not read": func(c *cluster) { c.unread = true; c.poll() },
		"and another restart": func(c *cluster) { c.problem = &snapshot.Problem{Kind: snapshot.Timeout}; c.poll(); c.restart(t, 0) },
	} {
		c := billing()
		c.restart(t, 30*time.Minute)
		c.handle(27_000, 3000)
		firstPoll(c)
		c.problem, c.unread = nil, false
		if got := c.poll().Topics[0]; got.Total != 3000 || got.LastMinute < 95 || got.LastMinute > 100 || len(got.Failing) > 0 {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAFloodAndAllFailingGoOnThroughAnAbsence(t *testing.T) {
	c := billing()
	var before Topic
	for range 12 {
		c.handle(0, 300)
		before = c.poll().Topics[0]
	}
	c.restart(t, 45*time.Second)
	c.handle(0, 1200)
	got := c.poll().Topics[0]
	if got.LastMinute != 1200 || got.Surge != before.Surge || len(got.Failing) != 1 || !got.Failing[0].Since.Equal(before.Failing[0].Since) {
		t.Errorf("got %+v, after %+v", got, before)
	}
}

func TestATopicThatWasMadeInAnAbsence(t *testing.T) {
	c := billing()
	made := c.topics["orders.DLT"]
	delete(c.topics, "orders.DLT")
	c.tally = NewTally(c.tally.settings)
	c.poll()
	c.restart(t, 45*time.Second)
	c.topics["orders.DLT"] = made
	c.handle(0, 1500)
	if got := c.poll().Topics[0]; got.Total != 1500 || got.LastMinute != 1500 {
		t.Errorf("got %+v", got)
	}
}

func TestARecalledTopicThatIsNowExcluded(t *testing.T) {
	c := billing()
	c.tally.settings.DeadLetters.Exclude = pattern.Must("orders.DLT")
	c.restart(t, 0)
	if got := c.poll().Topics; len(got) > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestTheFirstStoredFormOpens(t *testing.T) {
	const stored = `{"at":"2023-11-14T22:13:20Z","all_topics":["orders","orders.DLT"],
		"topics":[{"name":"orders.DLT","reason":"its name","sources":["orders"],"cursor":{"id":"AQAAAAAAAAAAAAAAAAAAAA==","next":[2]},"total":40,
		"recent":[{"at":"2023-11-14T22:13:20Z","total":40}],"exceptions":{"Late":40},"surge_since":"2023-11-14T22:00:00Z"}],
		"origins":[{"group":"billing","topic":"orders","topic_id":"AQAAAAAAAAAAAAAAAAAAAA==","partition":0,"offsets":[77]}]}`
	var m Memory
	if err := json.Unmarshal([]byte(stored), &m); err != nil {
		t.Fatal(err)
	}
	c := newCluster(Settings{}, "orders", "orders.DLT")
	c.tally.Recall(m)
	c.handle(0, 5)
	got := c.poll().Topics[0]
	if got.Total != 43 || got.Recent != 3 || got.Exceptions[0] != (Exception{"Late", 40}) || !c.tally.DeadLettered("billing", "orders", 0, 77) {
		t.Errorf("got %+v", got)
	}
}

func TestLettersThatCircle(t *testing.T) {
	// Each way makes the next lap of the record that first failed at an offset.
	sameHeaders := func(c *cluster, first int64) { c.write("orders.DLT", springLetter("orders", "billing", first)) }
	noHeaders := func(c *cluster, _ int64) { c.write("orders.DLT", nil) }
	throughSource := func(c *cluster, _ int64) { c.handle(0, 1) }
	for name, test := range map[string]struct {
		lap       func(*cluster, int64)
		unread    bool // nobody reads the dead-letter topic
		good, bad int  // other records in each poll
		total     int64
		failing   bool
	}{
		"a retry reader fails again":       {lap: sameHeaders, total: 3},
		"it writes no headers":             {lap: noHeaders, total: 3},
		"it sends them back":               {lap: throughSource, total: 3},
		"beside a few real failures":       {lap: sameHeaders, good: 9, bad: 1, total: 33},
		"sent back beside a few":           {lap: throughSource, good: 9, bad: 1, total: 33},
		"sent back while all others fail":  {lap: throughSource, bad: 2, total: 63, failing: true},
		"duplicates that nobody sent back": {lap: throughSource, unread: true, total: 363, failing: true},
	} {
		c := billing()
		dlt := c.topics["orders.DLT"]
		if !test.unread {
			dlt.commits["retry"] = 0
		}
		payloads := map[int64]string{}
		c.value = func(offset int64) []byte { return []byte(payloads[offset]) }
		next := func(payload ...any) { payloads[int64(len(dlt.logs[0]))] = fmt.Sprint(payload...) }
		for record := range 3 {
			next("record ", record)
			c.handle(0, 1)
		}
		var got Topic
		for poll := range 30 {
			for i := range test.bad {
				next("another ", poll, i)
				c.handle(test.good, 1)
			}
			for i := range int64(12) {
				next("record ", i%3)
				test.lap(c, i%3)
			}
			if got = c.poll().Topics[0]; poll == 15 {
				c.restart(t, 0)
			}
		}
		if got.Total != test.total || (len(got.Failing) > 0) != test.failing {
			t.Errorf("%s: %d dead letters, and failing %+v", name, got.Total, got.Failing)
		}
	}
}
