package kafka

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// RefusedTopics returns those of the topics that the user may describe and not read. A broker that does not say so refuses none.
// It does not go through kadm, whose client would keep a copy of every partition's metadata.
func (r *Reader) RefusedTopics(ctx context.Context, topics []string) (map[string]bool, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.AllowAutoTopicCreation, req.IncludeTopicAuthorizedOperations = false, true
	for _, name := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(ctx, endpoint{r.conns, r.currentLayout().askFirst})
	if err != nil {
		return nil, err
	}
	refused := map[string]bool{}
	for _, topic := range resp.Topics {
		if may := kadm.DecodeACLOperations(topic.AuthorizedOperations); topic.Topic != nil && slices.Contains(may, kadm.OpDescribe) && !slices.Contains(may, kadm.OpRead) {
			refused[*topic.Topic] = true
		}
	}
	return refused, nil
}
