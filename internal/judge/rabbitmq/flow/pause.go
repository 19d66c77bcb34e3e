package flow

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// pause is the time since a message was last finished. The zero pause has just begun. Its JSON names are a stored format.
type pause struct {
	// Since is when a message was first seen, ready or held.
	Since        time.Time `json:"since,omitzero"`
	StartUnknown bool      `json:"start_unknown,omitempty"`
	// Length is how long messages have waited against the consumer's will, and Idle how long none has.
	Length time.Duration `json:"length,omitempty"`
	Idle   time.Duration `json:"idle,omitempty"`
	// How long messages have been held; held and not on purpose; and ready with no consumer.
	Held       time.Duration `json:"held,omitempty"`
	Blocked    time.Duration `json:"blocked,omitempty"`
	Unattended time.Duration `json:"unattended,omitempty"`
	WasHolding bool          `json:"holding,omitempty"`
	// FilledAt is what Held was at the latest first delivery.
	FilledAt time.Duration `json:"filled_at,omitempty"`
	// Finished and Postponed count the acknowledgements since FinishedAt, and the copies in the delay queue that may explain them.
	Finished   int64     `json:"finished,omitempty"`
	Postponed  int64     `json:"postponed,omitempty"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	// Grip and Suspect are what the latest look at the consumers showed.
	Grip    grip    `json:"grip,omitempty"`
	Suspect Suspect `json:"suspect,omitzero"`

	// Attempts counts the polls at which messages came back, and Turns about how often each has.
	Attempts      int           `json:"attempts,omitempty"`
	Turns         float64       `json:"turns,omitempty"`
	MostHeld      int64         `json:"most_held,omitempty"`
	LastAttemptAt time.Duration `json:"last_attempt,omitempty"`
	BackOff       time.Duration `json:"back_off,omitempty"`

	// ConsumerLeft is set once one may have left, and Replaced once one has been seen to.
	ConsumerLeft bool `json:"consumer_left,omitempty"`
	Replaced     bool `json:"replaced,omitempty"`
	// Overdue is set while a consumer holds messages for longer than is like it. If it then leaves, it has Abandoned them.
	Overdue   bool `json:"overdue,omitempty"`
	Abandoned bool `json:"abandoned,omitempty"`
	// Paged is the latest cause that paged. It stands until the pause ends.
	Paged Cause `json:"paged,omitempty"`

	depths snapshot.Trail
}

// hasProgressed reports whether messages have been finished. A time limit ends a task that hangs, and its worker acknowledges it and
// puts a copy in the delay queue. That is no progress. Either of the two may show a skew before the other.
func (p *pause) hasProgressed(s step, r Reading) bool {
	if !p.Overdue || r.Postponed == nil {
		return s.finished > 0
	}
	if p.Finished == 0 {
		p.FinishedAt = s.at
	}
	p.Finished, p.Postponed = p.Finished+s.finished, p.Postponed+*r.Postponed
	switch {
	case p.Finished == 0:
		p.Postponed = *r.Postponed
	case s.at.Sub(p.FinishedAt) < skew:
	case p.Postponed < p.Finished || p.Postponed > 2*p.Finished:
		return true
	default:
		p.Finished, p.Postponed = 0, 0
	}
	return false
}
