// Package flood sorts dead letters by why and where they failed. It does no I/O.
// explain and replay both read dead letters through it, so a filter selects what explain has counted.
package flood

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Letter is what one dead letter says about its failure. Only Headers can hold payload.
type Letter struct {
	// Class is the exception's class, or the broker's reason, such as "rejected". It is empty if there is neither.
	Class string
	// Source is the topic or queue that it failed in, or empty if that is unknown.
	Source string
	// Time is when it failed. It is zero if the dead letter does not say.
	Time time.Time
	// SourceTime is set if Time is only when the message was first written.
	SourceTime bool
	Example    Example
	// Headers are those that Class was read from.
	Headers []snapshot.Header
}

// SourceTimeWarning explains Letter.SourceTime to a user of --since.
const SourceTimeWarning = "some dead letters carry only the time at which their message was first written, not that of its failure. " +
	"--since goes by that time, so it misses old messages that failed lately."

// Example says how to find one dead letter, and where it came from.
type Example struct {
	// At is a record's place in the dead-letter topic, and Origin its place in the source topic.
	At     *Position `json:"at,omitempty"`
	Origin *Position `json:"origin,omitempty"`
	// Exchange and RoutingKey are how a RabbitMQ message reached the queue that it failed in.
	Exchange   string `json:"exchange,omitempty"`
	RoutingKey string `json:"routing_key,omitempty"`
	MessageID  string `json:"message_id,omitempty"`
}

// Position is a record's place in a topic.
type Position struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

// OfRecord reads a record of a dead-letter topic.
func OfRecord(partition int32, record snapshot.Record) Letter {
	origin := framework.OriginOf(record.Headers)
	record.Headers = framework.WithoutEarlierFailures(record.Headers)
	letter := Letter{
		Class: framework.ExceptionClass(record.Headers), Source: origin.Topic, Headers: record.Headers,
		Time: record.Time, SourceTime: framework.KeepsSourceTime(record.Headers),
		Example: Example{At: &Position{partition, record.Offset}},
	}
	if failed, known := framework.FailedAt(record.Headers); known {
		letter.Time = failed
	}
	if origin.HasOffset {
		letter.Example.Origin = &Position{origin.Partition, origin.Offset}
	}
	return letter
}
