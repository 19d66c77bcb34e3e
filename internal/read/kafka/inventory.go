package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// inventory gathers a snapshot.Inventory from the answers that a poll gets anyway. A poll has one only with ExporterMetrics.
// What is read for it alone stays out of the rest of the snapshot, so that it changes no verdict.
type inventory struct {
	snapshot.Inventory
	topics map[string]*snapshot.ListedTopic
}

func (p *poll) startInventory(metadata *kmsg.MetadataResponse) {
	p.inventory = &inventory{topics: map[string]*snapshot.ListedTopic{}}
	for _, b := range p.brokers {
		p.inventory.Brokers = append(p.inventory.Brokers, snapshot.Broker{ID: b.id, Address: b.address})
	}
	for _, t := range metadata.Topics {
		if t.Topic == nil || p.topics[*t.Topic] == nil || len(t.Partitions) == 0 || !p.cfg.Topics.Allows(*t.Topic) {
			continue
		}
		topic := &snapshot.ListedTopic{Name: *t.Topic, Partitions: make([]snapshot.ListedPartition, len(t.Partitions))}
		for _, part := range t.Partitions {
			if part.Partition >= 0 && int(part.Partition) < len(topic.Partitions) {
				topic.Partitions[part.Partition] = snapshot.ListedPartition{
					Leader: part.Leader, Replicas: int32(len(part.Replicas)), InSync: int32(len(part.ISR)),
					PreferredLeader: slices.Index(part.Replicas, part.Leader) == 0,
				}
			}
		}
		p.inventory.Topics, p.inventory.topics[topic.Name] = append(p.inventory.Topics, topic), topic
	}
}

// listsGroup is the user's filter without the throw-away groups that it leaves out by default.
func (p *poll) listsGroup(name string) bool {
	return p.inventory != nil && pattern.Filter{Include: p.cfg.Groups.Include, Exclude: p.cfg.Groups.Exclude}.Allows(name)
}

func (v *inventory) listsTopic(name string) bool { return v != nil && v.topics[name] != nil }

func (v *inventory) addGroup(g *group) {
	listed := snapshot.ListedGroup{Name: g.Name, Members: len(g.Members), Described: g.Described}
	for _, t := range g.Topics {
		// A share group's start offsets are no commits: records beyond them may be done.
		if !g.commitsRead || g.Type == snapshot.ShareGroup || !slices.ContainsFunc(t.Positions, func(at snapshot.Position) bool { return at.Committed }) {
			continue
		}
		offsets := slices.Repeat([]int64{snapshot.NoCommit}, len(t.Logs))
		for _, at := range t.Positions {
			if at.Committed {
				offsets[at.Partition] = at.Commit
			} else if at.Unread {
				offsets[at.Partition] = snapshot.UnreadCommit
			}
		}
		listed.Commits = append(listed.Commits, snapshot.TopicCommits{Topic: v.topics[t.Name], Offsets: offsets})
	}
	v.Groups = append(v.Groups, listed)
}

func (v *inventory) addLogs(t *snapshot.Topic) {
	for i, log := range t.Logs {
		v.topics[t.Name].Partitions[i].Log = log
	}
}
