package queuewatch

import (
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Memory is what a tracker hands to the next exporter. Its JSON names are a stored format.
type Memory struct {
	Queues []QueueMemory `json:"queues,omitempty"`
}

// QueueMemory is what is kept of one queue.
type QueueMemory struct {
	VHost string      `json:"vhost"`
	Name  string      `json:"name"`
	Flow  flow.Memory `json:"flow,omitzero"`
}

// Memory returns a copy of what should outlast a restart, with what was recalled and could not be read yet.
// Call it between polls.
func (t *Tracker) Memory() Memory {
	var m Memory
	for _, q := range t.recalled {
		m.Queues = append(m.Queues, q)
	}
	for id, h := range t.queues {
		if _, unread := t.recalled[id]; !unread {
			m.Queues = append(m.Queues, QueueMemory{VHost: id.VHost, Name: id.Name, Flow: h.flow.Memory()})
		}
	}
	return m
}

// Recall takes an earlier exporter's memory. Call it once, before the first Judge.
func (t *Tracker) Recall(m Memory) {
	t.recalled = make(map[snapshot.QueueID]QueueMemory, len(m.Queues))
	for _, q := range m.Queues {
		t.recalled[snapshot.QueueID{VHost: q.VHost, Name: q.Name}] = q
	}
}
