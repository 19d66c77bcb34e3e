package remedy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Target is a topic that a replay sends records to.
type Target struct {
	Topic string `json:"topic"`
	// OtherGroups will read the records again. They are all that read the topic, unless the records name the one group that they failed in.
	OtherGroups []string `json:"other_groups"`
}

// inspectTargets says who else reads each target, and notes what makes a write to it harmful or impossible.
func (r *recordReplay) inspectTargets(ctx context.Context) error {
	for _, topic := range slices.Sorted(maps.Keys(r.failedIn)) {
		r.sayReaders(topic)
		if err := r.checkCompaction(ctx, topic); err != nil {
			return err
		}
		// The write itself names a missing permission too, so a broker that does not answer this stops nothing.
		details, _ := r.admin.ListTopics(kadm.WithAuthorizedOps(ctx), topic)
		if !mayDo(kadm.OpWrite, details[topic].AuthorizedOperations) {
			r.Missing = append(r.Missing, fmt.Sprintf("Write on topic %q", topic))
		}
	}
	r.checkRetention(ctx)
	if len(r.failedIn) > 0 && !r.snap.AllGroups {
		r.warn("not all groups could be read, so more of them may get these records again.")
	}
	return nil
}

func (r *recordReplay) sayReaders(topic string) {
	failed := ""
	if groups := r.failedIn[topic]; len(groups) == 1 {
		failed = groups[0]
	}
	target := Target{Topic: topic, OtherGroups: slices.DeleteFunc(r.readersOf(topic), func(group string) bool { return group == failed })}
	r.Targets = append(r.Targets, target)
	switch {
	case len(target.OtherGroups) == 0:
		r.say("No other group that this user can see reads topic %q.", topic)
	case failed == "":
		r.say("Every group of topic %q will read these records again: %s.", topic, phrase.Quoted(target.OtherGroups))
	default:
		r.say("They failed in group %q. These other groups of topic %q will read them again too: %s.", failed, topic, phrase.Quoted(target.OtherGroups))
	}
}

func (c *cluster) readersOf(topic string) []string {
	names := []string{}
	for _, group := range c.snap.Groups {
		if reads(group, topic) {
			names = append(names, group.Name)
		}
	}
	return names
}

func reads(group snapshot.Group, topic string) bool {
	return slices.ContainsFunc(group.Topics, func(t snapshot.GroupTopic) bool { return t.Name == topic })
}

func (r *recordReplay) checkCompaction(ctx context.Context, topic string) error {
	policy, err := r.cleanupPolicy(ctx, topic)
	const risk = "a replayed record's old value would overwrite any newer one with the same key."
	switch {
	case ctx.Err() != nil:
		return errInterrupted
	case err != nil:
		r.harm("topic %q may be compacted, in which case %s To find out, grant DescribeConfigs on it (%v).", topic, risk, err)
	case strings.Contains(policy, "compact"):
		r.harm("topic %q is compacted, so %s", topic, risk)
	}
	return nil
}

func (r *recordReplay) cleanupPolicy(ctx context.Context, topic string) (policy string, err error) {
	err = persist(ctx, func(ctx context.Context) error {
		all, err := r.admin.DescribeTopicConfigs(ctx, topic)
		if err != nil {
			return err
		}
		described, err := all.On(topic, func(c *kadm.ResourceConfig) error { return c.Err })
		for _, setting := range described.Configs {
			if setting.Key == "cleanup.policy" {
				policy = setting.MaybeValue()
			}
		}
		return err
	})
	if err == nil && policy == "" {
		err = errors.New("the broker does not tell its cleanup.policy")
	}
	return policy, err
}
