package watch

import (
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/backlog"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/retention"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// delays returns the lag in seconds of every group and topic for which it is known, and the deadlines of their unread records.
func (k *kafkaPoller) delays(snap *snapshot.Kafka, judged *Result) ([]backlog.Delay, []retention.Expiry) {
	failing := map[[2]string]bool{}
	for _, topic := range judged.Letters.Topics {
		for _, f := range topic.Failing {
			for source := range strings.SplitSeq(f.Source, ",") {
				failing[[2]string{f.Group, source}] = true
			}
		}
	}
	topics := 0
	for _, g := range judged.Stalls.Groups {
		topics += len(g.Topics)
	}
	delays := make([]backlog.Delay, 0, topics)
	expiries := make([]retention.Expiry, 0, topics)
	var unread []backlog.Unread
	seen := snap.Groups // both lists are by name
	for _, g := range judged.Stalls.Groups {
		for len(seen) > 0 && seen[0].Name < g.Name {
			seen = seen[1:]
		}
		if len(seen) == 0 || seen[0].Name != g.Name {
			continue
		}
		for i := range g.Topics {
			t := &g.Topics[i]
			read := seen[0].Topic(t.Name)
			if read == nil {
				continue
			}
			var known bool
			if unread, known = k.backlogs.Unread(unread[:0], read, t.Drained); known {
				waited := k.backlogs.Waited(unread)
				delays = append(delays, backlog.Delay{Group: g.Name, Topic: t.Name, Waited: waited, Excuse: k.excuse(t, waited, failing[[2]string{g.Name, t.Name}])})
			}
			if expiry, found := k.expiry(g.Name, t, read, unread, known); found {
				expiries = append(expiries, expiry)
			}
		}
	}
	return delays, expiries
}

func (k *kafkaPoller) excuse(t *stall.Topic, waited time.Duration, failing bool) backlog.Excuse {
	// A retry topic's records are meant to wait. Half as long again allows for the error in their age.
	retryDelay, isRetry := k.tally.RetryDelay(t.Name)
	switch {
	case waited == 0:
		return ""
	case t.Idle:
		return backlog.Idle
	case t.Abandoned:
		return backlog.Abandoned
	case t.RetryNotDue || isRetry && (retryDelay == 0 || waited < retryDelay*3/2):
		return backlog.Retry
	case t.Stalled || failing:
		return backlog.Stalled
	case t.Lag <= t.Rule.ToleratedLag || t.Rule.Exact && waited < t.Rule.StallAfter:
		return backlog.Tolerated
	default:
		return ""
	}
}
