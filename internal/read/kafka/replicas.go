package kafka

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const rereadMinInSyncAfter = 5 * time.Minute

// minInSyncSetting is the offsets topic's min.insync.replicas, as last read. It is 0 if the broker would not say.
type minInSyncSetting struct {
	replicas int
	readAt   time.Time
}

// checkReplicasOfCommits marks the groups whose coordinator answers us, but cannot store a commit because too
// few replicas are left. With two of three brokers dead, healthy consumers stand still just as stuck ones do.
func (p *poll) checkReplicasOfCommits(ctx context.Context) {
	sick := p.coordinatorsShortOfReplicas(ctx)
	marked := false
	for i := 0; len(sick) > 0 && i < len(p.snap.Groups); i++ {
		if g := &p.snap.Groups[i]; sick[p.knownGroups[g.Name].coordinator] {
			g.CannotCommit, marked = true, true
		}
	}
	if marked {
		p.report(snapshot.Problem{
			Kind: snapshot.Unavailable, What: "the progress of some groups",
			Cause: "too few replicas of " + offsetsTopic + " are in sync for consumers to commit, so these groups are not judged",
			Fix:   "bring the missing brokers back",
		})
	}
}

// coordinatorsShortOfReplicas returns the brokers that lead a partition of the offsets topic that takes no write.
// It goes by broker and not by partition, since not every Kafka-compatible server maps groups to partitions alike.
func (p *poll) coordinatorsShortOfReplicas(ctx context.Context) map[int32]bool {
	healthy := p.healthyBrokers()
	sick := map[int32]bool{}
	partitions := p.currentLayout().offsetsPartitions
	if len(partitions) == 0 { // the user may not see the topic
		for _, b := range healthy {
			if 2*len(healthy) <= len(p.brokers) {
				sick[b.id] = true
			}
		}
		return sick
	}
	for _, partition := range partitions {
		answering := 0
		for _, b := range healthy {
			if slices.Contains(partition.ISR, b.id) {
				answering++
			}
		}
		half := (len(partition.Replicas) + 1) / 2
		switch {
		case answering >= len(partition.Replicas):
		case answering < len(partition.ISR) && answering < half:
			// The controllers may have died too. Then nobody takes the dead out of the ISR, and every write waits for them.
			sick[partition.Leader] = true
		case len(partition.ISR) < len(partition.Replicas) && len(partition.ISR) < p.minInSyncReplicas(ctx, half):
			sick[partition.Leader] = true
		}
	}
	return sick
}

// minInSyncReplicas needs DescribeConfigs on the offsets topic. Without that it returns usual.
func (p *poll) minInSyncReplicas(ctx context.Context, usual int) int {
	if time.Since(p.minInSync.readAt) > rereadMinInSyncAfter {
		p.minInSync.readAt = time.Now()
		_ = p.admin(ctx, func(ctx context.Context, admin *kadm.Client) error {
			described, err := admin.DescribeTopicConfigs(ctx, offsetsTopic)
			for _, topic := range described {
				if i := slices.IndexFunc(topic.Configs, func(c kadm.Config) bool { return c.Key == "min.insync.replicas" }); i >= 0 {
					p.minInSync.replicas, err = strconv.Atoi(topic.Configs[i].MaybeValue())
				}
			}
			return err
		})
	}
	if p.minInSync.replicas == 0 {
		return usual
	}
	return p.minInSync.replicas
}
