package stall

import (
	"maps"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// topicLog is the recent past of one topic's logs, shared by the groups that read it.
// A re-created topic gets a new one.
type topicLog struct {
	id         snapshot.TopicID
	partitions []partitionLog
	// missing is raised if the last complete list of topics lacked this one.
	missing doubt
}

type partitionLog struct {
	now    snapshot.Log
	before snapshot.Log // the last reading before now, however long ago
	// trimmed is true if the start had just moved in the reading before now.
	trimmed bool
	// trimming is the same for now. It takes a later reading of the commits to tell that records were lost.
	trimming bool
	// shrunk is raised if this poll's reading was left out, because it ended before the last one.
	shrunk    doubt
	openSince time.Time
}

func (h *History) observeLogs(snap *snapshot.Kafka) {
	maps.DeleteFunc(h.logs, func(name string, log *topicLog) bool {
		topic := snap.Topic(name)
		if topic == nil {
			log.observe(nil, snap.At)
			return snap.AllTopics && !log.missing.holdsBack(true)
		}
		log.missing = doubt{}
		return log.id.Follow(topic.ID)
	})
	for _, topic := range snap.Topics {
		log := h.logs[topic.Name]
		if log == nil && slices.ContainsFunc(topic.Logs, func(l snapshot.Log) bool { return l.Read }) {
			log = h.logOf(&topic)
		}
		if log != nil {
			log.observe(topic.Logs, snap.At)
		}
	}
}

func (h *History) logOf(topic *snapshot.Topic) *topicLog {
	log := h.logs[topic.Name]
	if log == nil {
		log = &topicLog{id: topic.ID, partitions: make([]partitionLog, len(topic.Logs))}
		h.logs[topic.Name] = log
	}
	return log
}

func (t *topicLog) observe(logs []snapshot.Log, at time.Time) {
	if more := len(logs) - len(t.partitions); more > 0 {
		t.partitions = append(t.partitions, make([]partitionLog, more)...)
	}
	for i := range t.partitions {
		p := &t.partitions[i]
		if p.now.Read {
			p.before, p.trimmed = p.now, p.trimming
		}
		p.now = snapshot.Log{}
		if i >= len(logs) || !logs[i].Read {
			continue
		}
		if p.shrunk.holdsBack(logs[i].End < p.before.End || logs[i].Stable < p.before.Stable) {
			continue
		}
		p.now = logs[i]
		p.trimming = p.before.Read && p.now.Start > p.before.Start
		if !p.pinned() {
			p.openSince = at
		}
	}
}
