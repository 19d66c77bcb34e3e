package deadletter

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"
)

// sinkStory is a group that commits once a minute and writes dead letters with no headers, among 40 healthy groups of the same pace.
type sinkStory struct {
	deadLetters, group string
	reads, failsIn     string // topics
	failEvery          int
	// wrapped letters have other bytes than their records. With copied, another topic has the same records; with audited, another group reads along.
	wrapped, copied, audited bool
	restartAt                int // in polls
}

func (c *cluster) writeValue(topic, value string) {
	if c.topics[topic].values == nil {
		c.topics[topic].values = map[int64]string{}
	}
	c.topics[topic].values[c.write(topic, nil)] = value
}

func (s sinkStory) pollOnce(c *cluster, readers map[string][]string, poll int) {
	for topic, groups := range readers {
		for i := range 5 {
			value := fmt.Sprint(strings.TrimPrefix(topic, "a-copy-of-"), poll, "-", i)
			if c.writeValue(topic, value); poll >= 20 && strings.Contains(s.failsIn, topic) && (5*poll+i)%s.failEvery == 0 {
				if s.wrapped {
					value = "failed: " + value
				}
				c.writeValue(s.deadLetters, value)
			}
		}
		for _, group := range groups {
			if group != s.group || poll%4 == 0 {
				c.topics[topic].commits[group] = int64(len(c.topics[topic].logs[0]))
			}
		}
	}
}

// run returns the sources and who is failing after 20 minutes of trouble, and how soon that was first said.
func (s sinkStory) run(t *testing.T) (verdict string, after time.Duration) {
	readers := map[string][]string{}
	for i := range 40 {
		readers[fmt.Sprint("other-", i)] = []string{fmt.Sprint("app-", i)}
	}
	for topic := range strings.FieldsSeq(s.reads) {
		readers[topic] = []string{s.group}
	}
	if s.copied {
		readers["a-copy-of-orders"] = []string{"downstream"}
	}
	if s.audited {
		readers["orders"] = append(readers["orders"], "audit")
	}
	topics, settings := []string{s.deadLetters}, Settings{FailingAfter: 2 * time.Minute}
	for topic := range readers {
		topics = append(topics, topic)
	}
	c := newCluster(settings, topics...)
	for poll := range 100 {
		if poll == s.restartAt {
			saved := c.tally.Memory()
			c.tally = NewTally(settings)
			c.tally.Recall(saved)
		}
		s.pollOnce(c, readers, poll)
		topic := c.poll().Topics[0]
		verdict = strings.Join(topic.Sources, " ")
		for _, failing := range topic.Failing {
			if verdict += fmt.Sprintf("; %q fails in %s", failing.Group, failing.Source); after == 0 {
				after = time.Duration(poll-19) * 15 * time.Second
			}
		}
		if after > 0 && len(topic.Failing) == 0 {
			t.Fatalf("it is no longer failing at poll %d", poll)
		}
	}
	return verdict, after
}

func TestDeadLettersWithoutHeaders(t *testing.T) {
	const sink, failing = "connect-search", `orders; "connect-search" fails in orders`
	for name, c := range map[string]struct {
		sinkStory
		want string
	}{
		"named after the connector":      {sinkStory{deadLetters: "dlq-search", reads: "orders", failsIn: "orders", wrapped: true, audited: true}, failing},
		"a topic has its name too":       {sinkStory{deadLetters: "dlq-other-1", group: "connect-other-1", reads: "orders", failsIn: "orders"}, `orders; "connect-other-1" fails in orders`},
		"both of its topics":             {sinkStory{deadLetters: "dlq-search", reads: "orders refunds", failsIn: "orders refunds"}, `orders refunds; "connect-search" fails in orders,refunds`},
		"one of its topics":              {sinkStory{deadLetters: "dlq-search", reads: "orders refunds", failsIn: "orders"}, `orders refunds; "connect-search" fails in orders`},
		"half of each of its topics":     {sinkStory{deadLetters: "dlq-search", reads: "orders refunds", failsIn: "orders refunds", failEvery: 2}, "orders refunds"},
		"only the bytes":                 {sinkStory{deadLetters: "dlq", reads: "orders", failsIn: "orders"}, failing},
		"the bytes, and a restart":       {sinkStory{deadLetters: "dlq", reads: "orders", failsIn: "orders", restartAt: 30}, failing},
		"the bytes, of one in ten":       {sinkStory{deadLetters: "dlq", reads: "orders", failsIn: "orders", failEvery: 10}, "orders"},
		"the bytes, with two readers":    {sinkStory{deadLetters: "dlq", reads: "orders", failsIn: "orders", audited: true}, `orders; "" fails in orders`},
		"the bytes, in a copy too":       {sinkStory{deadLetters: "dlq", reads: "orders", failsIn: "orders", copied: true}, `a-copy-of-orders; "" fails in a-copy-of-orders`},
		"only the pace, which is chance": {sinkStory{deadLetters: "dlq", reads: "orders", failsIn: "orders", wrapped: true}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c.group, c.failEvery = cmp.Or(c.group, sink), max(c.failEvery, 1)
			got, after := c.run(t)
			if got != c.want || after > 5*time.Minute || after > 0 && !strings.Contains(c.want, "fails") {
				t.Errorf("got %q, failing after %v; want %q", got, after, c.want)
			}
		})
	}
}
