package kafka

import (
	"context"
	"slices"
	"sync"
)

// broker is one broker's part in one poll.
type broker struct {
	endpoint
	id       int32
	answered bool
	err      error // once set, the poll asks this broker nothing more
}

func (p *poll) healthyBrokers() []*broker {
	return slices.DeleteFunc(slices.Clone(p.brokers), func(b *broker) bool { return b.err != nil })
}

// askEach runs ask on the brokers that have not failed, side by side, and returns each one's answer
// in the order of p.brokers. A hung broker costs the poll one answerTimeout, since it is then asked no more.
func askEach[T any](ctx context.Context, p *poll, ask func(context.Context, *broker) (T, error)) []T {
	answers := make([]T, len(p.brokers))
	var asking sync.WaitGroup
	for i, b := range p.brokers {
		if b.err == nil {
			asking.Go(func() { answers[i], b.err = ask(ctx, b) })
		}
	}
	asking.Wait()
	return answers
}
