package kafka

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// groupTopic returns the group's entry for a topic, adding it if needed. It is nil for a topic
// that is filtered out, deleted or hidden, and valid until the next call.
func (p *poll) groupTopic(g *group, name string) *snapshot.GroupTopic {
	i, found := slices.BinarySearchFunc(g.Topics, name, func(t snapshot.GroupTopic, name string) int { return strings.Compare(t.Name, name) })
	if !found {
		if name == "" || !p.anyTopic && !p.cfg.Topics.Allows(name) {
			return nil
		}
		topic := p.topics[name]
		if topic == nil {
			g.missingTopics = append(g.missingTopics, name)
			return nil
		}
		g.Topics = slices.Insert(g.Topics, i, snapshot.GroupTopic{Topic: topic})
	}
	return &g.Topics[i]
}

// subscribe gives the group a position in every partition: one without a commit can be stuck too.
func (p *poll) subscribe(g *group, name string) *snapshot.GroupTopic {
	t := p.groupTopic(g, name)
	if t != nil && !t.Subscribed {
		t.Subscribed, t.Positions = true, make([]snapshot.Position, len(t.Logs))
		for i := range t.Positions {
			t.Positions[i].Partition = int32(i)
		}
	}
	return t
}

// assign gives partitions to the member at an index of g.Members.
func (p *poll) assign(g *group, member int, topic string, partitions []int32) {
	t := p.subscribe(g, topic)
	for _, partition := range partitions {
		if t != nil && exists(t, partition) && member < math.MaxUint16 {
			t.Positions[partition].OwnerNumber = uint16(member + 1)
		}
	}
}

// position returns where to put a commit. After the last one, call sortPositions.
func position(t *snapshot.GroupTopic, partition int32) *snapshot.Position {
	if t.Subscribed {
		return &t.Positions[partition]
	}
	t.Positions = append(t.Positions, snapshot.Position{Partition: partition})
	return &t.Positions[len(t.Positions)-1]
}

func sortPositions(t *snapshot.GroupTopic) {
	if t.Subscribed {
		return // they were made in order
	}
	slices.SortFunc(t.Positions, func(a, b snapshot.Position) int { return cmp.Compare(a.Partition, b.Partition) })
	t.Positions = slices.CompactFunc(t.Positions, func(a, b snapshot.Position) bool { return a.Partition == b.Partition })
}

func exists(t *snapshot.GroupTopic, partition int32) bool {
	return partition >= 0 && int(partition) < len(t.Logs)
}
