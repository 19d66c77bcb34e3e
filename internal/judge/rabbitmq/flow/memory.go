package flow

import "github.com/poisonwatch/poisonwatch/internal/judge/habit"

// Memory is what outlasts a restart of one queue's flow. Its JSON names are a stored format.
type Memory struct {
	Habit       habit.Saved `json:"habit,omitzero"`
	HadConsumer bool        `json:"had_consumer,omitempty"`
}

// Memory returns a copy of what is worth keeping.
func (h *History) Memory() Memory {
	return Memory{Habit: h.stall.habit.Save(), HadConsumer: h.stall.hadConsumer}
}

// Recall takes an earlier exporter's memory, before the first reading.
func (h *History) Recall(m Memory) {
	h.stall.habit, h.stall.hadConsumer = m.Habit.Habit(), m.HadConsumer
}
