package flow

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// claim is a loss that only the queue's counters show. They are the same if a consumer took the messages and was restarted,
// and somebody purged them meanwhile. But a channel that has rejected messages still shows their deliveries, and a new one does not.
// Its JSON names are a stored format.
type claim struct {
	// Lost counts the messages that wait for a look at the consumers.
	Lost int64 `json:"lost,omitempty"`
	// RedeliveredAt is the time of the latest redelivery, if that was lately. A channel's requeues look like its rejects.
	RedeliveredAt time.Time `json:"redelivered_at,omitzero"`
	// AfterCrashes is set if the redeliveries are enough for the delivery limit, and crashes may have caused them.
	AfterCrashes bool `json:"after_crashes,omitempty"`
	// Stands is set once no look has refuted it, for as long as the losses go on.
	Stands bool `json:"stands,omitempty"`
}

func (c *claim) confirm(lost int64) int64 {
	if c.Lost == 0 && !c.Stands {
		c.Lost = lost
		return 0
	}
	lost, c.Lost, c.Stands = lost+c.Lost, 0, true
	return lost
}

// isRefuted takes a queue's channels. It is false unless all have been read.
// The channels of consumers that have crashed are gone, and those that follow have requeued nothing.
func (c *claim) isRefuted(channels []snapshot.Holder) bool {
	var letGo, requeued int64
	for _, h := range channels {
		if h.Figures == nil {
			return false
		}
		letGo += h.Figures.Delivered - h.Figures.Settled - h.Figures.Held
		if !c.RedeliveredAt.IsZero() {
			requeued += h.Figures.Redelivered
		}
	}
	rejected, crashed := 2*(letGo-requeued) >= c.Lost, c.AfterCrashes && letGo < fewMessages
	return c.Lost > 0 && !rejected && !crashed && len(channels) < snapshot.MostHolders
}
