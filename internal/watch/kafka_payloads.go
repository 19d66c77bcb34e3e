package watch

import (
	"context"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/read/registry"
	"github.com/poisonwatch/poisonwatch/internal/record/drift"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// payloadWatch is a Kafka source's look at what its producers write.
type payloadWatch struct {
	sampler *drift.Sampler // nil if that is switched off
	// audited is the registry whose settings are still to be looked at, which only a short watch does, and once.
	audited   *registry.Client
	unchecked []string
	problems  []snapshot.Problem
}

// payloads adds the changes that the sampling has found so far, and lets it go on.
func (k *kafkaPoller) payloads(ctx context.Context, snap *snapshot.Kafka, out *Result) {
	w := &k.payloadWatch
	if !snap.Up || w.sampler == nil && w.audited == nil {
		return
	}
	consumed := k.consumedTopics(snap, out)
	if w.audited != nil {
		w.audit(ctx, consumed)
	}
	out.Payloads.Unchecked, out.Health.Problems = w.unchecked, append(out.Health.Problems, w.problems...)
	if w.sampler == nil {
		return
	}
	consumed = slices.DeleteFunc(consumed, func(t *snapshot.Topic) bool { return !k.cfg.PayloadTopics.Allows(t.Name) })
	out.Payloads.Sampled = consumed
	for _, change := range w.sampler.Sample(snap.At, consumed, snap.AllTopics && snap.AllGroups) {
		out.Payloads.Changes = append(out.Payloads.Changes, withReaders(change, snap))
	}
}

func (w *payloadWatch) audit(ctx context.Context, consumed []*snapshot.Topic) {
	var names []string
	for _, topic := range consumed {
		names = append(names, topic.Name)
	}
	var err error
	if w.unchecked, err = w.audited.Unchecked(ctx, names); err != nil {
		w.problems = []snapshot.Problem{{Kind: snapshot.Unavailable, What: "the subjects' compatibility", Cause: err.Error(), Optional: true}}
	}
	w.audited = nil
}

// consumedTopics leaves out the topics that hold failed records, and those that a framework keeps for itself.
func (k *kafkaPoller) consumedTopics(snap *snapshot.Kafka, out *Result) (consumed []*snapshot.Topic) {
	done := map[string]bool{}
	for i := range out.Letters.Topics {
		done[out.Letters.Topics[i].Name] = true
	}
	for i := range snap.Groups {
		for _, read := range snap.Groups[i].Topics {
			if done[read.Name] {
				continue
			}
			done[read.Name] = true
			if _, isRetry := k.tally.RetryDelay(read.Name); !isRetry && !framework.IsInternalTopic(read.Name) {
				consumed = append(consumed, read.Topic)
			}
		}
	}
	return consumed
}

func withReaders(change drift.Change, snap *snapshot.Kafka) findings.PayloadChange {
	c := findings.PayloadChange{Change: change}
	for i := range snap.Groups {
		group := &snap.Groups[i]
		read := group.Topic(change.Topic)
		if read == nil || group.Mirrored {
			continue
		}
		isPast := func(p snapshot.Position) bool {
			return p.Partition == change.Partition && p.Committed && p.Commit > change.Offset
		}
		if slices.ContainsFunc(read.Positions, isPast) {
			c.Past = append(c.Past, group.Name)
		} else {
			c.Behind = true
		}
	}
	return c
}
