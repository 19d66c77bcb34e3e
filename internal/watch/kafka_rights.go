package watch

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
)

// rightsEvery is how many polls pass between two questions. A broker asks its authorizer about each topic, which can be slow.
const rightsEvery = 40

// rights is what the broker has said about the user's permission to read the topics that groups use.
// No verdict depends on it: it lets /watched say, before an incident, that no record could be named.
type rights struct {
	groups  []stall.Group // of the last poll
	refused map[string]bool
	askIn   int // polls
}

// askRights runs between polls, and gives up after half of the time until the next.
func (k *kafkaPoller) askRights(ctx context.Context, next time.Time) {
	r := &k.rights
	if r.askIn--; r.askIn > 0 || !k.cfg.Probe {
		return
	}
	topics := map[string]bool{}
	for _, group := range r.groups {
		for i := range group.Topics {
			topics[group.Topics[i].Name] = true
		}
	}
	if len(topics) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Until(next)/2)
	defer cancel()
	r.askIn = rightsEvery
	if refused, err := k.reader.RefusedTopics(ctx, slices.Collect(maps.Keys(topics))); err == nil {
		r.refused = refused
	}
}
