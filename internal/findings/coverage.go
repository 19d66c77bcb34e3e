package findings

import "time"

// coverage is what a poll could and could not judge.
type coverage struct {
	// groupsJudged is set for a Kafka cluster, and allGroupsRead if no group can have been missed.
	groupsJudged, allGroupsRead bool
	// allConnectorsRead is set if Connect's status topics were read to their ends. It speaks for those that connectorInDoubt lacks.
	allConnectorsRead bool
	connectorInDoubt  map[string]bool
	// read is filled only where the poll may have missed something.
	read      map[place]bool
	undecided []undecided

	// waiting holds the subjects in which messages wait and nothing has moved since the poll before.
	waiting []Subject
	// metAll is set once a poll has been able to tell that of every subject.
	metAll bool
}

// Sees reports whether the last poll read the subject, so that the lack of a finding means something.
func (s *Source) Sees(subject Subject) bool {
	return s.seesAllLike(subject) || s.Health.Up && (s.read[subject.whole().place()] || s.read[subject.place()])
}

func (s *Source) seesAllLike(subject Subject) bool {
	if subject.Connector != "" {
		inDoubt, known := s.connectorInDoubt[subject.Connector]
		return !inDoubt && (known || s.allConnectorsRead)
	}
	if subject.Group != "" && s.groupsJudged {
		return s.Health.Up && s.allGroupsRead
	}
	return s.Health.Complete()
}

// markRead notes that the poll did read this subject.
func (s *Source) markRead(subject Subject) {
	if s.seesAllLike(subject) {
		return
	}
	if s.read == nil {
		s.read = map[place]bool{}
	}
	s.read[subject.place()] = true
}

// undecided is a subject in which messages have waited since the exporter first met it, and which has no verdict yet.
type undecided struct {
	subject Subject
	// within is how long after the exporter's first reading the verdict comes at the latest.
	within time.Duration
}

// Undecided returns the subjects that may have been stuck since before the exporter first met them.
// Until it has watched them for long enough, it cannot say that all is well.
func (s *Source) Undecided() []Subject {
	var subjects []Subject
	for _, u := range s.undecided {
		if !s.Settings.Suspects && s.Health.At.Sub(s.FirstRead) < u.within {
			subjects = append(subjects, u.subject)
		}
	}
	return subjects
}

// followUnmoved fills Unmoved with the subjects that have stood still ever since this process met them. An earlier
// exporter may have paged for one, and lost its state. It returns the subjects that this poll has seen move.
func (s *Source) followUnmoved(previous *Source) (moved []Subject) {
	s.metAll = previous.metAll || s.allGroupsRead
	before := make(map[place]*int64, len(previous.Unmoved)) // their offsets
	for _, subject := range previous.Unmoved {
		before[subject.place()] = subject.Offset
	}
	for _, subject := range s.waiting {
		earlier, known := before[subject.place()]
		if known && (earlier == nil || *earlier == *subject.Offset) || !known && !previous.metAll {
			s.Unmoved = append(s.Unmoved, subject)
			delete(before, subject.place())
		}
	}
	s.waiting = nil // there may be a million
	for _, subject := range previous.Unmoved {
		switch _, left := before[subject.place()]; {
		case left && s.Sees(subject):
			moved = append(moved, subject)
		case left:
			s.Unmoved = append(s.Unmoved, subject)
		}
	}
	return moved
}
