// Package snapshot holds plain observations of a broker: what was read, when, and what could not be read.
package snapshot

import (
	"slices"
	"time"
)

// ProblemKind sorts failures into the few classes that a label can carry.
type ProblemKind string

// The kinds of problem.
const (
	Unreachable    ProblemKind = "unreachable"
	Timeout        ProblemKind = "timeout"
	TLS            ProblemKind = "tls"
	Authentication ProblemKind = "authentication"
	Permission     ProblemKind = "permission"
	BadResponse    ProblemKind = "bad_response" // an error from the broker, or an answer that makes no sense
	Unavailable    ProblemKind = "unavailable"  // no leader, a stopped queue, statistics switched off
	Limit          ProblemKind = "limit"
)

// ProblemKinds lists every kind.
var ProblemKinds = []ProblemKind{Unreachable, Timeout, TLS, Authentication, Permission, BadResponse, Unavailable, Limit}

// Problem is something that a poll could not read. No field holds a secret or a payload.
type Problem struct {
	Kind ProblemKind
	// What names the unread thing, such as `topic "orders"`. It must read the same in each poll:
	// a problem is logged when its Kind and What are new.
	What  string
	Cause string
	Fix   string // empty when there is no advice
	// Optional marks a refinement that verdicts can do without. It leaves the poll complete.
	Optional bool
}

// Health is how a poll went.
type Health struct {
	At       time.Time
	Up       bool
	Problems []Problem
}

// Complete reports whether the poll read everything it should have.
func (h Health) Complete() bool {
	return h.Up && !slices.ContainsFunc(h.Problems, func(p Problem) bool { return !p.Optional })
}

// Header is one header of a Kafka record or a RabbitMQ message.
type Header struct {
	Name  string
	Value []byte
}
