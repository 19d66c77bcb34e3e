package errorqueue

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Bound says why a queue can, or cannot, grow without end.
type Bound string

// The first two bound a queue. The rest do not.
const (
	ByLength      Bound = "max_length"
	ByBytes       Bound = "max_length_bytes"
	NoLimit       Bound = "no_limit"
	TTLOnly       Bound = "ttl_only"
	BodyBytesOnly Bound = "body_bytes_only"
	NotEnforced   Bound = "limit_not_enforced"
)

// Holds reports whether the queue is bounded.
func (b Bound) Holds() bool { return b == ByLength || b == ByBytes }

// Describe words the reason as a clause.
func (b Bound) Describe() string {
	return map[Bound]string{
		ByLength:      "max-length caps the number of messages",
		ByBytes:       "max-length-bytes caps the true size",
		NoLimit:       "it has no length limit",
		TTLOnly:       "it has only a TTL, which limits age but not number",
		BodyBytesOnly: "it has only max-length-bytes, which counts bodies but not headers",
		NotEnforced:   "a quorum queue with reject-publish takes at-most-once dead letters past its limit",
	}[b]
}

// countsHeaders reports whether the broker's byte figures and limits for a queue include headers.
func countsHeaders(kind snapshot.QueueType, broker snapshot.Version) bool {
	return kind == snapshot.Stream || kind == snapshot.Quorum && broker.AtLeast(4, 3)
}

// PassesLimit reports whether dead letters would get past any limit of the queue. A quorum queue with reject-publish
// only asks its senders to stop. Publishers and at-least-once feeders do, but at-most-once dead-lettering does not listen.
func PassesLimit(kind snapshot.QueueType, limits topology.Limits, role topology.Role) bool {
	return kind == snapshot.Quorum && limits.Overflow.Value == topology.RejectPublish && role.FedAtMostOnce
}

func (r Reading) bound() Bound {
	switch l := r.Limits; {
	case l.Capped() && PassesLimit(r.Type, l, r.Role):
		return NotEnforced
	case l.MaxLength.IsSet():
		return ByLength
	case l.Capped() && countsHeaders(r.Type, r.Broker):
		return ByBytes
	case l.Capped():
		return BodyBytesOnly
	case l.Expiring():
		return TTLOnly
	}
	return NoLimit
}

// mayExpireUnseen reports whether expiry may hide arrivals. In an empty queue it takes a TTL that fits between two polls.
func (r Reading) mayExpireUnseen() bool {
	const longestPoll = 10 * time.Minute
	ttl := r.Limits.MessageTTL
	return r.Limits.Expiring() && (r.Depth.Messages > 0 || !ttl.IsSet() || ttl.Value < longestPoll.Milliseconds())
}

// atLimit reports whether one more message would pass a limit. Limits count only ready messages.
func (r Reading) atLimit() bool {
	ready, l := r.Depth.Ready(), r.Limits
	if l.MaxLength.IsSet() && ready >= l.MaxLength.Value {
		return true
	}
	if !l.MaxLengthBytes.IsSet() || r.BodyBytes == nil || r.Depth.Messages == 0 {
		return false
	}
	mean := float64(*r.BodyBytes) / float64(r.Depth.Messages)
	return mean*float64(ready+1) > float64(l.MaxLengthBytes.Value)
}
