package habit

import "time"

// Saved is a habit as the state file holds it. Its JSON names are a stored format.
type Saved struct {
	Known       bool         `json:"known,omitempty"`
	ShortInARow int8         `json:"short_in_a_row,omitempty"`
	LongInARow  int          `json:"long_in_a_row,omitempty"`
	Long        []SavedPause `json:"long,omitempty"`
	UsualMillis int64        `json:"usual_ms,omitempty"`
	ForgetAt    time.Time    `json:"forget_at,omitzero"`
}

// SavedPause is one long pause of a saved habit.
type SavedPause struct {
	Millis           int64     `json:"ms"`
	End              time.Time `json:"end"`
	ConsumersChanged bool      `json:"consumers_changed,omitempty"`
}

// IsZero lets a habit that has learned nothing be left out of the file.
func (s *Saved) IsZero() bool { return !s.Known && s.ShortInARow == 0 && len(s.Long) == 0 }

// Save returns a copy of what the habit has learned.
func (h Habit) Save() Saved {
	saved := Saved{Known: h.known, ShortInARow: h.shortInARow}
	if long := h.long; long != nil {
		saved.LongInARow, saved.UsualMillis, saved.ForgetAt = long.inARow, long.usual.Milliseconds(), long.forgetAt
		for _, p := range long.pauses {
			saved.Long = append(saved.Long, SavedPause{p.Length.Milliseconds(), p.End, p.ConsumersChanged})
		}
	}
	return saved
}

// Habit is the reverse of Save.
func (s Saved) Habit() Habit {
	h := Habit{known: s.Known, shortInARow: s.ShortInARow}
	if len(s.Long) > 0 {
		h.long = &longPauses{inARow: s.LongInARow, usual: time.Duration(s.UsualMillis) * time.Millisecond, forgetAt: s.ForgetAt}
		for _, p := range s.Long {
			h.long.pauses = append(h.long.pauses, Pause{Length: time.Duration(p.Millis) * time.Millisecond, End: p.End, ConsumersChanged: p.ConsumersChanged})
		}
	}
	return h
}
