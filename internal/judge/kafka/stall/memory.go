package stall

// Memory is what a history keeps through a restart. Its JSON names are a stored format.
type Memory struct{}

// Memory returns a copy of all that the verdicts rest on. Call it between polls.
func (h *History) Memory() Memory { return Memory{} }

// Recall seeds a new history. Call it once, before the first Observe.
func (h *History) Recall(Memory) {}
