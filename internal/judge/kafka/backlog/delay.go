package backlog

import "time"

// Delay is the lag in seconds of one group in one topic.
type Delay struct {
	Group, Topic string
	Waited       time.Duration
	// Excuse is empty if the group ought to be reading these records, and no other alert says that it is not.
	Excuse Excuse
}

// Excuse is why a long wait is no news.
type Excuse string

// The excuses.
const (
	Idle      Excuse = "idle"      // the group stopped long ago, or is a mirror's copy
	Abandoned Excuse = "abandoned" // its members no longer subscribe to the topic
	Retry     Excuse = "retry"     // the records are retries whose time has not come
	Stalled   Excuse = "stalled"   // the alert of a stall, or of a consumer that fails on all records, covers it
	Tolerated Excuse = "tolerated" // the lag is within tolerated_lag, or the wait within the group's own stall_after
)
