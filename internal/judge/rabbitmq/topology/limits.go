package topology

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

// Effective merges arguments and policy. Which one wins depends on the setting and on the queue's type.
func Effective(kind snapshot.QueueType, args, policy snapshot.QueueSettings, broker snapshot.Version) Limits {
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

// Expiring reports whether the queue drops messages by age.
func (l Limits) Expiring() bool { return l.MessageTTL.IsSet() || l.MaxAge.IsSet() }

// Capped reports whether the queue has a limit on its length or its size.
func (l Limits) Capped() bool { return l.MaxLength.IsSet() || l.MaxLengthBytes.IsSet() }

// AtLeastOnce reports whether the queue keeps each dead letter until its target has confirmed it.
// The broker ignores that strategy unless the overflow is reject-publish.
func (l Limits) AtLeastOnce() bool {
	return l.Strategy.Value == "at-least-once" && l.Overflow.Value == RejectPublish
}
