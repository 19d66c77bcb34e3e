package topology

import (
	"regexp"
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/record/framework"
)

// These words alone give no queue a role. They only settle a shape that can be read both ways.
var (
	delayWord   = regexp.MustCompile(`(?i)(^|[^a-z])(retry|retries|delay|delayed|wait|backoff|deferred|scheduled)([^a-z]|$)`)
	failureWord = regexp.MustCompile(`(?i)(^|[^a-z])(dead|errors?|failed|failures?|rejected|rejects|poison|parked|parking)([^a-z]|$)`)
)

func (q *Queue) isDelayQueue() bool { return q.delayReason != "" }

// IsNamedLikeDelay reports whether the name is that of a retry or delay queue. Its consumer, if it has one, holds messages back.
func (q *Queue) IsNamedLikeDelay() bool { return q.named.Kind == framework.Retry }

// whyDelayQueue tells a retry or delay queue from a work queue with a TTL, and from an error queue with a TTL.
// It returns "" for those.
func (q *Queue) whyDelayQueue() string {
	switch {
	case q.widest == nil || q.Use.Consumed:
		return ""
	case q.named.Kind == framework.Retry:
		return "it is named like a retry or delay queue, has a dead-letter exchange, and has no consumer"
	case q.sendsBack() && q.Limits.Expiring():
		return "it has a TTL and no consumer, and its messages expire back into the queue that they came from"
	case q.named.Kind == framework.DeadLetter || slices.ContainsFunc(q.incoming, func(rt *route) bool { return len(rt.sources) > 0 }):
		return ""
	case q.expiresIntoWorkQueue():
		return "it has no consumer, and its messages expire into a work queue"
	}
	return ""
}

// expiresIntoWorkQueue is for a queue that publishers fill and nobody consumes.
func (q *Queue) expiresIntoWorkQueue() bool {
	if expires := q.Limits.Expiring() || q.Use.LosesUndelivered && !q.Limits.Capped(); !expires {
		return false
	}
	for _, rt := range q.routes {
		for target := range rt.targets {
			if target.isWorkQueueBehind(q) {
				return true
			}
		}
	}
	return false
}

// isWorkQueueBehind settles a shape that can be read both ways: a queue with a TTL and no consumer dead-letters into q.
// That is either a timer before a work queue, or an idle work queue before its error queue.
func (q *Queue) isWorkQueueBehind(timer *Queue) bool {
	// Messages are sent to the timer, where nobody can reject them, and a consumer expects them here.
	// Such a queue is often named for the mechanism, as order.dead.queue is, so its name says nothing.
	if timer.Use.Published && q.Use.Consumed && !q.getsRejects && !q.Use.Published {
		return true
	}
	if q.named.Kind == framework.DeadLetter {
		return false
	}
	saysDelay, saysFailure := delayWord.MatchString(timer.Name), q.getsRejects || failureWord.MatchString(q.Name)
	if saysDelay != saysFailure {
		return saysDelay
	}
	// With no TTL or limit, only a consumer's rejects could use its dead-letter exchange.
	expectsRejects := q.deadLettersElsewhere() && !q.Limits.Expiring() && !q.Limits.Capped()
	return q.Use.Consumed || expectsRejects || strings.HasPrefix(timer.Name, q.Name)
}
