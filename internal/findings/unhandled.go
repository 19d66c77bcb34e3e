package findings

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/owed"
)

const (
	// unhandledFor is how long a dead letter may wait before that is a ticket.
	unhandledFor = owed.Overdue
	// lossToldFor is how long a ticket stays open to say that its messages were deleted. A resolved notification repeats the last words that a rule saw.
	lossToldFor = 3 * time.Minute
)

// ending is what a poll knows of a finding that its check no longer makes.
type ending struct {
	// unknown is set if the subject was read, but not what this finding rests on. The finding then stands.
	unknown bool
	// words say how it has ended. unseen is set if the trouble itself may not have.
	words  string
	unseen bool
	// loss says how many messages were deleted unhandled, the last of them at lostAt. It is told if that was while the finding was open.
	loss   string
	lostAt time.Time
}

func (s *Source) endsAs(k key, e ending) {
	if s.endings == nil {
		s.endings = map[key]ending{}
	}
	s.endings[k] = e
}

// cannotTell keeps an open finding from ending in this poll.
func (s *Source) cannotTell(k key) { s.endsAs(k, ending{unknown: true}) }

// tellEnding words the end of a finding whose cause is gone, and reports whether it must stay open for a while to tell of a loss.
func (s *Source) tellEnding(f *Finding) (staysOpen bool) {
	e := s.endings[f.key()]
	if e.loss == "" || e.lostAt.Before(f.course.opened) {
		f.Ending, f.EndUnseen = e.words, e.unseen
		return false
	}
	f.Gist, f.Evidence, f.Figure, f.WayOut = e.loss, e.loss, Figure{}, nil
	if staysOpen = s.Health.At.Sub(f.course.confirmed) < s.cluster(nil).window(lossToldFor); !staysOpen {
		f.Ending = e.loss + " " + e.words
	}
	return staysOpen
}
