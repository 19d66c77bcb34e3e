package queuewatch

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// unarrived counts a queue's dead letters that reach none of the error queues to which they may be routed. That happens
// to a message whose own routing key matches no binding, which the API cannot show beforehand.
//
// Any arrival in those queues excuses one dead letter, whoever sent it. While they may miss arrivals, all are excused.
type unarrived struct {
	// credit counts the arrivals that no proven dead letter has used up.
	credit int64
	// owed are the proven dead letters whose arrival may still show, oldest first.
	owed                       []debt
	lastAt, arrivedAt, blindAt time.Time
}

type debt struct {
	at    time.Time
	count int64
}

// arrivalLag is how long an arrival, or a purge that hides it, may take to show.
const arrivalLag = 4 * snapshot.StatisticsSkew

// observe takes a poll, and returns the dead letters that it shows to be lost. complete is false if arrivals may have been missed.
func (u *unarrived) observe(now, lastPoll time.Time, v *flow.Verdict, arrived int64, complete bool) (lost int64) {
	if !complete || u.lastAt.IsZero() || !u.lastAt.Equal(lastPoll) {
		u.blindAt = now
	}
	u.lastAt = now
	if u.credit += arrived; arrived > 0 {
		u.arrivedAt = now
	}
	if v.Gone > 0 {
		u.owed = append(u.owed, debt{now, v.Gone})
	}
	switch {
	case now.Sub(u.blindAt) < snapshot.StatisticsSkew:
		u.credit, u.owed = max(u.credit, v.Unproven), nil
	case len(u.owed) == 0 && now.Sub(u.arrivedAt) >= arrivalLag:
		u.credit = min(u.credit, v.Unproven) // the others came from elsewhere
	}
	for ; len(u.owed) > 0 && now.Sub(u.owed[0].at) >= arrivalLag; u.owed = u.owed[1:] {
		excused := min(u.credit, u.owed[0].count)
		u.credit, lost = u.credit-excused, lost+u.owed[0].count-excused
	}
	return lost
}
