package errorqueue

import "github.com/poisonwatch/poisonwatch/internal/snapshot"

// Origin says where a setting comes from.
type Origin string

// The origins. FromPolicy covers operator policies too.
const (
	FromArgument Origin = "argument"
	FromPolicy   Origin = "policy"
	FromDefault  Origin = "default"
)

// Setting is a value in effect. The zero Setting is unset.
type Setting[T any] struct {
	Value  T
	Origin Origin
}

// IsSet reports whether there is a value.
func (s Setting[T]) IsSet() bool { return s.Origin != "" }

// Limits are the settings that the broker applies to a queue.
type Limits struct {
	MaxLength, MaxLengthBytes Setting[int64]
	MessageTTL, Expires       Setting[int64] // milliseconds
	DeliveryLimit             Setting[int64] // unset if unlimited
	MaxAge, Overflow          Setting[string]
	// The dead-letter exchange, routing key and strategy.
	Exchange, Key, Strategy Setting[string]
}

// The overflow modes that matter to a verdict.
const (
	DropHead      = "drop-head"
	RejectPublish = "reject-publish"
)

const defaultDeliveryLimit = 20

// effective merges arguments and policy. Which one wins depends on the setting and on the queue's type.
func effective(kind snapshot.QueueType, args, policy snapshot.QueueSettings, broker snapshot.Version) Limits {
	if kind == snapshot.Stream {
		return Limits{
			MaxLengthBytes: policyFirst(args.MaxLengthBytes, policy.MaxLengthBytes), MaxAge: policyFirst(args.MaxAge, policy.MaxAge),
			Overflow: Setting[string]{DropHead, FromDefault},
		}
	}
	l := Limits{
		MaxLength:      lowest(args.MaxLength, policy.MaxLength),
		MaxLengthBytes: lowest(args.MaxLengthBytes, policy.MaxLengthBytes),
		MessageTTL:     lowest(args.MessageTTL, policy.MessageTTL),
		Expires:        lowest(args.Expires, policy.Expires),
		Overflow:       argumentFirst(args.Overflow, policy.Overflow),
		Exchange:       argumentFirst(args.DeadLetterExchange, policy.DeadLetterExchange),
		Key:            argumentFirst(args.DeadLetterKey, policy.DeadLetterKey),
	}
	if kind == snapshot.Quorum {
		l.Strategy = argumentFirst(args.DeadLetterStrategy, policy.DeadLetterStrategy)
		l.DeliveryLimit = deliveryLimit(args.DeliveryLimit, policy.DeliveryLimit, broker)
		if l.Overflow = policyFirst(args.Overflow, policy.Overflow); l.Overflow.Value != RejectPublish {
			l.Overflow.Value = DropHead // it accepts reject-publish-dlx by policy, and ignores it
		}
		if !broker.AtLeast(4, 0) {
			l.Expires = policyFirst(args.Expires, policy.Expires)
		}
	}
	if !l.Overflow.IsSet() {
		l.Overflow = Setting[string]{DropHead, FromDefault}
	}
	return l
}

func deliveryLimit(arg, policy *int64, broker snapshot.Version) Setting[int64] {
	switch {
	case !broker.AtLeast(4, 0):
		return lowest(arg, policy) // here -1 drops a message at its first return
	case arg == nil && policy == nil:
		return Setting[int64]{defaultDeliveryLimit, FromDefault}
	}
	unlessUnlimited := func(limit *int64) *int64 {
		if limit != nil && *limit < 0 {
			return nil
		}
		return limit
	}
	return lowest(unlessUnlimited(arg), unlessUnlimited(policy))
}

func argumentFirst[T any](arg, policy *T) Setting[T] {
	switch {
	case arg != nil:
		return Setting[T]{*arg, FromArgument}
	case policy != nil:
		return Setting[T]{*policy, FromPolicy}
	}
	return Setting[T]{}
}

func policyFirst[T any](arg, policy *T) Setting[T] {
	if policy != nil {
		arg = nil
	}
	return argumentFirst(arg, policy)
}

func lowest(arg, policy *int64) Setting[int64] {
	if arg != nil && policy != nil && *policy < *arg {
		arg = nil
	}
	return argumentFirst(arg, policy)
}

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
		NotEnforced:   "a quorum queue with reject-publish takes dead letters past its limit",
	}[b]
}

// countsHeaders reports whether the broker's byte figures and limits for a queue include headers.
func countsHeaders(kind snapshot.QueueType, broker snapshot.Version) bool {
	return kind == snapshot.Stream || kind == snapshot.Quorum && broker.AtLeast(4, 3)
}

func (l Limits) expiring() bool { return l.MessageTTL.IsSet() || l.MaxAge.IsSet() }

func (l Limits) capped() bool { return l.MaxLength.IsSet() || l.MaxLengthBytes.IsSet() }

func (l Limits) bound(kind snapshot.QueueType, broker snapshot.Version) Bound {
	switch {
	case l.capped() && kind == snapshot.Quorum && l.Overflow.Value == RejectPublish:
		return NotEnforced
	case l.MaxLength.IsSet():
		return ByLength
	case l.capped() && countsHeaders(kind, broker):
		return ByBytes
	case l.capped():
		return BodyBytesOnly
	case l.expiring():
		return TTLOnly
	}
	return NoLimit
}

// reached reports whether one more message would pass a limit. Limits count only ready messages.
func (l Limits) reached(q *snapshot.Queue) bool {
	ready := q.Depth.Messages - q.Depth.Unacked
	if l.MaxLength.IsSet() && ready >= l.MaxLength.Value {
		return true
	}
	if !l.MaxLengthBytes.IsSet() || q.BodyBytes == nil || q.Depth.Messages == 0 {
		return false
	}
	mean := float64(*q.BodyBytes) / float64(q.Depth.Messages)
	return mean*float64(ready+1) > float64(l.MaxLengthBytes.Value)
}
