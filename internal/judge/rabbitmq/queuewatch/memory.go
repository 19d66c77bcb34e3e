package queuewatch

import (
	"cmp"
	"maps"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/errorqueue"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Memory is what a tracker hands to the next exporter. Its JSON names are a stored format.
type Memory struct {
	Queues []QueueMemory          `json:"queues,omitempty"`
	Disks  errorqueue.DisksMemory `json:"disks,omitzero"`
}

// QueueMemory is what is kept of one queue.
type QueueMemory struct {
	VHost    string               `json:"vhost"`
	Name     string               `json:"name"`
	Use      topology.UseMemory   `json:"use,omitzero"`
	Flow     flow.Memory          `json:"flow,omitzero"`
	Outcomes *flow.OutcomesMemory `json:"outcomes,omitempty"`
	Errors   *errorqueue.Memory   `json:"errors,omitempty"`
	// Sources are the queues, by name, whose acknowledgements have kept step with what is published to this one.
	Sources   map[string]match `json:"sources,omitempty"`
	Unarrived *unarrived       `json:"unarrived,omitempty"`
}

// Memory returns a copy of what should outlast a restart, with what was recalled and could not be read yet.
// Call it between polls.
func (t *Tracker) Memory() Memory {
	m := Memory{Queues: make([]QueueMemory, 0, len(t.queues)+len(t.recalled)), Disks: t.disks.Memory(cmp.Or(t.now, t.recalledAt))}
	m.Queues = slices.AppendSeq(m.Queues, maps.Values(t.recalled))
	for id, h := range t.queues {
		if h.isDeleted {
			continue
		}
		q := QueueMemory{VHost: id.VHost, Name: id.Name, Use: h.use.Memory(), Flow: h.flow.Memory(), Outcomes: h.outcomes.Memory(), Sources: h.sources.established()}
		if q.Unarrived = h.unarrived.memory(t.now); h.errors != nil {
			q.Errors = h.errors.Memory()
		}
		m.Queues = append(m.Queues, q)
	}
	return m
}

// Recall takes an earlier exporter's memory. Call it once, before the first Judge.
func (t *Tracker) Recall(m Memory) {
	t.disks, t.recalledAt = m.Disks.Disks(), m.Disks.At
	t.recalled = make(map[snapshot.QueueID]QueueMemory, len(m.Queues))
	for _, q := range m.Queues {
		if t.settings.VHosts.Allows(q.VHost) {
			t.recalled[snapshot.QueueID{VHost: q.VHost, Name: q.Name}] = q
		}
	}
}

// meet starts the history of a queue that this tracker has not listed before.
func (t *Tracker) meet(id snapshot.QueueID) *history {
	m, remembered := t.recalled[id]
	h := newHistory(t.now, t.settings.FlowOf(id), !remembered && t.wouldHaveSeen(id.VHost))
	if !remembered {
		return h
	}
	delete(t.recalled, id)
	h.flow.Recall(m.Flow)
	h.use, h.outcomes, h.sources, h.recalled = m.Use.History(), m.Outcomes.Outcomes(m.Flow.At), sources{matches: maps.Clone(m.Sources)}, true
	if u := m.Unarrived; u != nil {
		h.unarrived = unarrived{Credit: u.Credit, Owed: slices.Clone(u.Owed), ArrivedAt: u.ArrivedAt, started: true}
	}
	if m.Errors != nil {
		h.errors = m.Errors.History()
	}
	return h
}

// forgetDeleted drops the memory of the queues that were deleted while the exporter was away. One listing proves nothing.
func (t *Tracker) forgetDeleted() {
	if t.firstAt = cmp.Or(t.firstAt, t.now); t.now.Sub(t.firstAt) >= snapshot.StatisticsSkew {
		maps.DeleteFunc(t.recalled, func(id snapshot.QueueID, _ QueueMemory) bool { return t.wouldHaveSeen(id.VHost) })
	}
}
