package queuewatch

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// unarrived counts a queue's dead letters that reach none of the error queues to which they may be routed. That happens
// to a message whose own routing key matches no binding, which the API cannot show beforehand.
//
// Any arrival in those queues excuses one dead letter, whoever sent it. While they may miss arrivals, all are excused.
// Its JSON names are a stored format.
type unarrived struct {
	// Credit counts the arrivals that no proven dead letter has used up.
	Credit int64 `json:"credit,omitempty"`
	// Owed are the proven dead letters whose arrival may still show, oldest first.
	Owed      []debt    `json:"owed,omitempty"`
	ArrivedAt time.Time `json:"arrived_at,omitzero"`
	// started is set once it has taken a poll, or was recalled.
	started         bool
	lastAt, blindAt time.Time
}

type debt struct {
	At    time.Time `json:"at"`
	Count int64     `json:"count"`
}

// arrivalLag is how long an arrival, or a purge that hides it, may take to show.
const arrivalLag = 4 * snapshot.StatisticsSkew

// observe takes a poll, and returns the dead letters that it shows to be lost. complete is false if arrivals may have been missed.
func (u *unarrived) observe(now, lastPoll time.Time, v *flow.Verdict, arrived int64, complete bool) (lost int64) {
	if !complete || !u.started || !u.lastAt.Equal(lastPoll) {
		u.blindAt = now
	}
	u.started, u.lastAt = true, now
	if u.Credit += arrived; arrived > 0 {
		u.ArrivedAt = now
	}
	if v.Gone > 0 {
		u.Owed = append(u.Owed, debt{now, v.Gone})
	}
	switch {
	case now.Sub(u.blindAt) < snapshot.StatisticsSkew:
		u.Credit, u.Owed = max(u.Credit, v.Unproven), nil
	case len(u.Owed) == 0 && now.Sub(u.ArrivedAt) >= arrivalLag:
		u.Credit = min(u.Credit, v.Unproven) // the others came from elsewhere
	}
	for ; len(u.Owed) > 0 && now.Sub(u.Owed[0].At) >= arrivalLag; u.Owed = u.Owed[1:] {
		excused := min(u.Credit, u.Owed[0].Count)
		u.Credit, lost = u.Credit-excused, lost+u.Owed[0].Count-excused
	}
	return lost
}

// memory returns a copy, or nil unless it has taken the latest poll.
func (u *unarrived) memory(lastPoll time.Time) *unarrived {
	if !u.started || !u.lastAt.Equal(lastPoll) {
		return nil
	}
	return &unarrived{Credit: u.Credit, Owed: slices.Clone(u.Owed), ArrivedAt: u.ArrivedAt}
}
