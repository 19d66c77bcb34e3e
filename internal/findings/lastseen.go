package findings

import (
	"cmp"
	"time"
)

// forgetAfter ends the memory of a finding in a cluster that answers but stays partly unreadable.
// Its subject may have been deleted, and no complete poll will ever come to say so.
const forgetAfter = 2 * time.Hour

// Remember fills LastSeen with the findings of the previous poll whose subjects this poll could not read.
// A stall does not end because its broker has stopped answering.
func (s *Source) Remember(previous *Source) {
	s.FirstRead = previous.FirstRead
	if s.FirstRead.IsZero() && s.Health.Up {
		s.FirstRead = s.Health.At
	}
	if s.Health.Complete() {
		return
	}
	current := map[string]bool{}
	for i := range s.Findings {
		current[s.Address(&s.Findings[i])] = true
	}
	for _, list := range [][]Finding{previous.Findings, previous.LastSeen} {
		for _, f := range list {
			f.SeenAt = cmp.Or(f.SeenAt, previous.Health.At)
			forgotten := s.Health.Up && s.Health.At.Sub(f.SeenAt) > forgetAfter
			if f.Severity != Info && !forgotten && !current[s.Address(&f)] && !s.Sees(f.Subject) {
				s.LastSeen = append(s.LastSeen, f)
			}
		}
	}
}

// Sees reports whether the last poll read the subject, so that the lack of a finding means something.
func (s *Source) Sees(subject Subject) bool {
	return s.Health.Complete() || s.Health.Up && s.read[subject.whole()]
}

// markRead notes that a poll which was not complete did read this subject.
func (s *Source) markRead(subject Subject) {
	if s.Health.Complete() {
		return
	}
	if s.read == nil {
		s.read = map[Subject]bool{}
	}
	s.read[subject.whole()] = true
}

// whole is the subject without its partition and offset.
func (s Subject) whole() Subject {
	s.Partition, s.Offset = nil, nil
	return s
}

// undecided is a subject in which messages wait, but which has not been watched for long enough to be judged.
type undecided struct {
	subject Subject
	// within is how long after the exporter's first reading the verdict comes at the latest.
	within time.Duration
}

// slowConsumer is a live consumer that is still within its patience.
type slowConsumer struct {
	subject    Subject
	since      time.Time
	stallAfter time.Duration
}

// Undecided returns the subjects that may have been stuck since before the exporter started.
// The exporter stores nothing, so after a restart it needs time to find a stall again. Until then it cannot say that all is well.
func (s *Source) Undecided() []Subject {
	var subjects []Subject
	for _, u := range s.undecided {
		if !s.Settings.Suspects && s.Health.At.Sub(s.FirstRead) < u.within {
			subjects = append(subjects, u.subject)
		}
	}
	// An earlier exporter may have run out of patience with a consumer that was already waited for in the first polls.
	for _, c := range s.slow {
		if !s.Settings.Suspects && c.since.Sub(s.FirstRead) < c.stallAfter/4 {
			subjects = append(subjects, c.subject)
		}
	}
	return subjects
}
