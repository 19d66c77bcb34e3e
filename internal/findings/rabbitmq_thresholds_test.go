package findings

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Each case stands just on one side of a threshold.
func TestThresholdsOfAQueuesFailures(t *testing.T) {
	// Of 100 messages a second, so many are republished to the error queue from the fifth minute on.
	failing := func(percent int64) func(int64) []snapshot.Queue {
		return func(s int64) []snapshot.Queue {
			return []snapshot.Queue{
				classicQueue("v", "q", snapshot.Depth{Consumers: 1}, snapshot.Counters{Published: 100 * s, Delivered: 100 * s, Settled: 100 * s}),
				classicQueue("v", "q.dlq", snapshot.Depth{}, snapshot.Counters{Published: percent * max(0, s-300)}),
			}
		}
	}
	// A quiet queue gets a message every so many seconds, which comes back once and is then acknowledged.
	returning := func(every int64) func(int64) []snapshot.Queue {
		return func(s int64) []snapshot.Queue {
			n := s / every
			return []snapshot.Queue{classicQueue("v", "q", snapshot.Depth{Consumers: 1}, snapshot.Counters{Published: n, Delivered: 2 * n, Redelivered: n, Settled: n})}
		}
	}
	// The same 250 messages go to another worker at each poll, as in a rolling deploy.
	handedOn := func(s int64) []snapshot.Queue {
		returned := 250 * (s / 15)
		return []snapshot.Queue{classicQueue("v", "q", snapshot.Depth{Messages: 250, Unacked: 250, Consumers: 1}, snapshot.Counters{Published: 250, Delivered: 250 + returned, Redelivered: returned})}
	}
	for name, c := range map[string]struct {
		length time.Duration
		at     func(int64) []snapshot.Queue
		title  string
		want   bool
	}{
		"88% fail":                      {10 * time.Minute, failing(88), "Every message fails", false},
		"92% fail":                      {10 * time.Minute, failing(92), "Every message fails", true},
		"two returns in five minutes":   {15 * time.Minute, returning(150), "Messages keep coming back", false},
		"three returns in five minutes": {15 * time.Minute, returning(100), "Messages keep coming back", true},
		"handed on nine times":          {9 * 15 * time.Second, handedOn, "loop", false},
		"handed on ten times":           {10 * 15 * time.Second, handedOn, "loop", true},
	} {
		got := watchQueues(Settings{}, c.length, c.at)
		if slices.ContainsFunc(got, func(line string) bool { return strings.Contains(line, c.title) }) != c.want {
			t.Errorf("%s: got %q, want %q among them: %t", name, got, c.title, c.want)
		}
	}
}
