package stall

import "time"

// Outlook is what would become of a group's reading of a topic if its consumer stopped committing now.
type Outlook struct {
	// HangEndsIn is the cause once Topic.Patience is spent on ordinary records. It is Slow if that never runs out.
	HangEndsIn Cause
	// AtCulprit is how long a live consumer may stand at a bad record.
	AtCulprit time.Duration
	// UsualPause is 0 unless the consumer repeats pauses that are longer than stall-after.
	UsualPause time.Duration
	HabitKnown bool
	Memberless bool
}

func (g *group) outlookIn(t *topic) Outlook {
	p := place{group: g, topic: t}
	out := Outlook{
		HangEndsIn: p.hangEndsIn(), AtCulprit: p.culpritPatience(), UsualPause: p.usualPause(),
		HabitKnown: g.habitIn(t).Known(), Memberless: p.memberless(),
	}
	if p.neverCommits() {
		out.HangEndsIn = Slow
	}
	return out
}
