package kafka

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// forever is the longest retention that counts as one. Many write the largest number for "never".
const forever = 100 * 365 * 24 * time.Hour

// Retentions reads the settings of some topics in one request, and the sizes of those with a limit in bytes in one more to each leader.
// A topic is left out if no answer came. The settings need DescribeConfigs on the topic, and the sizes Describe on the cluster.
func (r *Reader) Retentions(ctx context.Context, topics []string) map[string]snapshot.Retention {
	if len(topics) == 0 {
		return nil
	}
	req := kmsg.NewPtrDescribeConfigsRequest()
	for _, topic := range topics {
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic,
			ConfigNames: []string{"cleanup.policy", "retention.ms", "retention.bytes", "remote.storage.enable"},
		})
	}
	resp, err := req.RequestWith(ctx, endpoint{r.conns, r.currentLayout().askFirst})
	if err != nil {
		return nil
	}
	found := make(map[string]snapshot.Retention, len(topics))
	for _, resource := range resp.Resources {
		if err := kerr.ErrorForCode(resource.ErrorCode); !kerr.IsRetriable(err) {
			found[resource.ResourceName] = retentionOf(resource.Configs)
		}
	}
	r.readSizes(ctx, found)
	return found
}

// retentionOf leaves Sizes nil unless they are to be read.
func retentionOf(configs []kmsg.DescribeConfigsResponseResourceConfig) (retention snapshot.Retention) {
	value := func(name string) string {
		i := slices.IndexFunc(configs, func(c kmsg.DescribeConfigsResponseResourceConfig) bool { return c.Name == name && c.Value != nil })
		if i < 0 {
			return ""
		}
		return strings.TrimSpace(*configs[i].Value)
	}
	millis, err := strconv.ParseInt(value("retention.ms"), 10, 64)
	if policy := value("cleanup.policy"); err != nil || policy != "" && !strings.Contains(policy, "delete") {
		return snapshot.Retention{Refused: err != nil}
	}
	if millis >= 0 && millis < forever.Milliseconds() {
		retention.Time = time.Duration(max(millis, 1)) * time.Millisecond
	}
	if bytes, err := strconv.ParseInt(value("retention.bytes"), 10, 64); err == nil && bytes >= 0 {
		if retention.Bytes = max(bytes, 1); value("remote.storage.enable") != "true" { // a broker tells only what is on its own disk
			retention.Sizes = map[int32]int64{}
		}
	}
	return retention
}

func (r *Reader) readSizes(ctx context.Context, retentions map[string]snapshot.Retention) {
	layout, led := r.currentLayout(), map[string]map[string][]int32{}
	for topic, retention := range retentions {
		for partition := range int32(len(layout.leaders[topic])) {
			if leader := layout.leader(topic, partition); retention.Sizes != nil && leader != "" {
				if led[leader] == nil {
					led[leader] = map[string][]int32{}
				}
				led[leader][topic] = append(led[leader][topic], partition)
			}
		}
	}
	var asking sync.WaitGroup
	var taking sync.Mutex
	for leader, topics := range led {
		asking.Go(func() {
			req := kmsg.NewPtrDescribeLogDirsRequest()
			for _, topic := range slices.Sorted(maps.Keys(topics)) {
				req.Topics = append(req.Topics, kmsg.DescribeLogDirsRequestTopic{Topic: topic, Partitions: topics[topic]})
			}
			if resp, err := req.RequestWith(ctx, endpoint{r.conns, leader}); err == nil {
				taking.Lock()
				defer taking.Unlock()
				takeSizes(resp.Dirs, retentions)
			}
		})
	}
	asking.Wait()
}

func takeSizes(dirs []kmsg.DescribeLogDirsResponseDir, into map[string]snapshot.Retention) {
	for _, dir := range dirs {
		for _, topic := range dir.Topics {
			for _, part := range topic.Partitions {
				if sizes := into[topic.Topic].Sizes; sizes != nil && !part.IsFuture {
					sizes[part.Partition] = part.Size
				}
			}
		}
	}
}
