package kafka

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
)

// RefusedTopics returns those of the topics that the user may describe and not read. A broker that does not say so refuses none.
func (r *Reader) RefusedTopics(ctx context.Context, topics []string) (refused map[string]bool, err error) {
	refused = map[string]bool{}
	err = r.admin(ctx, func(ctx context.Context, admin *kadm.Client) error {
		details, err := admin.ListTopics(kadm.WithAuthorizedOps(ctx), topics...)
		for name, topic := range details {
			if may := topic.AuthorizedOperations; slices.Contains(may, kadm.OpDescribe) && !slices.Contains(may, kadm.OpRead) {
				refused[name] = true
			}
		}
		return err
	})
	return refused, err
}
