package kafka

import (
	"context"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// maxGlimpses bounds what is kept of one group between two polls.
const maxGlimpses = 64

// Glimpse looks at the members of a few groups between two polls, and puts what it finds in the next snapshot.
// A consumer that crashes at once is a member for some three seconds, which a poll every 15 s seldom meets.
// It costs one request for each coordinator and type of group. A failure is left for the next poll to report.
//
// It returns the groups that are worth another look at once: they have members that are still joining, and nothing else
// tells what they read. A classic member shows its subscription only between the end of the rebalance and its crash.
func (r *Reader) Glimpse(ctx context.Context, names []string) (joining []string) {
	p := &poll{Reader: r, topics: r.lastTopics, brokers: r.currentLayout().brokers(r.conns)}
	answers := askEach(ctx, p, func(ctx context.Context, b *broker) ([]*group, error) {
		var groups []*group
		for _, name := range names {
			if known := r.knownGroups[name]; known != nil && known.coordinator == b.id {
				groups = append(groups, &group{Group: snapshot.Group{Name: name, Type: known.kind}})
			}
		}
		return groups, p.describe(ctx, b, groups)
	})
	for _, g := range slices.Concat(answers...) {
		if len(g.Members) == 0 {
			continue
		}
		seen := snapshot.Glimpse{At: time.Now(), Members: g.Members, Topics: g.missingTopics}
		for _, t := range g.Topics {
			seen.Topics = append(seen.Topics, t.Name)
		}
		r.keepGlimpse(g.Name, seen)
		if known := r.knownGroups[g.Name]; len(seen.Topics) > 0 {
			known.hasTopics = true
		} else if !known.hasTopics && g.State != snapshot.StableState {
			joining = append(joining, g.Name)
		}
	}
	return joining
}

// GlimpseCost returns how many requests a Glimpse of these groups takes.
func (r *Reader) GlimpseCost(names []string) int {
	requests := map[knownGroup]bool{}
	for _, name := range names {
		if known := r.knownGroups[name]; known != nil {
			requests[knownGroup{kind: known.kind, coordinator: known.coordinator}] = true
		}
	}
	return len(requests)
}

// keepGlimpse leaves out a glimpse that shows just what the one before did.
func (r *Reader) keepGlimpse(group string, seen snapshot.Glimpse) {
	kept := r.glimpses[group]
	n := len(kept)
	repeated := n > 0 && slices.Equal(kept[n-1].Members, seen.Members) && slices.Equal(kept[n-1].Topics, seen.Topics)
	if n < maxGlimpses && !repeated {
		r.glimpses[group] = append(kept, seen)
	}
}
