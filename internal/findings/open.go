package findings

import (
	"cmp"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

const (
	// forgetAfter ends a finding in a cluster that answers but stays partly unreadable.
	// Its subject may have been deleted, and no complete poll will ever come to say so.
	forgetAfter = 24 * time.Hour

	// At most MaxEnded findings are remembered after their end, each for EndedMemory.
	MaxEnded    = 1000
	EndedMemory = 7 * 24 * time.Hour
)

// key is what a finding keeps from poll to poll. It is the same as its alert's labels.
type key struct {
	alert string
	place
}

func keyOf(alert *alerts.Alert, subject Subject) key { return key{alert.Name, subject.place()} }

func (f *Finding) key() key { return key{f.Alert, f.place()} }

// course is what is remembered of an open finding.
type course struct {
	// opened is when its alert's wait began, and confirmed when its cause was last seen, or could not be looked for.
	opened, confirmed time.Time
	// fading is set once its cause is no longer seen.
	fading bool
	// doubted is set for a finding that has not been seen since the settings changed.
	doubted bool
	// gauge is nil if the rule reads the finding itself. Otherwise value is the last that reached the threshold.
	gauge *alerts.Gauge
	value float64
	// speaker is the page that the finding is part of, if any. keepsPage is set if it stays so after that page has ended.
	speaker   key
	keepsPage bool
	// mayWait is set for a ticket that should not open yet, since a page may come and speak for it.
	mayWait bool
	// found is when a changed payload was found.
	found time.Time
}

// raisesAlert is false for a finding that only says why no alert has come.
func (f *Finding) raisesAlert() bool { return f.Severity == Severity(alerts.Named(f.Alert).Severity) }

// firesAt is when an open finding's alert fires.
func (s *Source) firesAt(f *Finding) time.Time {
	return f.course.opened.Add(alerts.Named(f.Alert).Wait(s.Settings.Thresholds))
}

// Conclude ends a poll, once its checks have run. It gives each finding its start, carries on those of the poll before
// that have not been seen to end, and makes what the rules read.
func (s *Source) Conclude(previous *Source) {
	s.FirstRead = previous.FirstRead
	if s.FirstRead.IsZero() && s.Health.Up {
		s.FirstRead = s.Health.At
	}
	s.Ended = slices.DeleteFunc(slices.Clone(previous.Ended), func(f Finding) bool { return s.Health.At.Sub(f.Ended) > EndedMemory })

	earlier := map[key]*Finding{}
	for i := range previous.open {
		earlier[previous.open[i].key()] = &previous.open[i]
	}
	var mild []Finding
	spokenFor := map[key]bool{}
	for _, f := range s.Findings {
		if f.course.mayWait && earlier[f.key()] == nil {
			f.Severity, f.Evidence = Info, f.Evidence+" It becomes a ticket unless a consumer stalls on them, or floods its dead-letter topic."
		}
		if !f.raisesAlert() {
			mild = append(mild, f)
			continue
		}
		s.confirm(&f, earlier[f.key()])
		delete(earlier, f.key())
		s.open = append(s.open, f)
		if f.Severity == Critical {
			spokenFor[f.course.speaker] = true
		}
	}
	for _, f := range previous.open {
		if earlier[f.key()] != nil {
			s.carryOn(f, spokenFor[f.key()])
		}
	}
	s.trimEnded()
	s.joinIncidents()
	s.joinTickets()

	s.Findings = mild
	for _, f := range s.open {
		s.show(f)
	}
	s.Findings = foldMild(s.Findings)
	s.followPauses(previous)
	s.followLags(previous)
	s.makeReadings(previous.Readings, s.followUnmoved(previous))
	s.makeNotices()
}

// confirm takes in a finding of this poll. earlier is the same finding at the poll before, or nil.
func (s *Source) confirm(f, earlier *Finding) {
	now := s.Health.At
	f.course.opened, f.course.confirmed = now, now
	if earlier != nil {
		f.course.opened, f.course.speaker = earlier.course.opened, earlier.course.speaker
		f.Group = earlier.Group // a connector's alert keeps the labels with which it began
	}
	switch {
	case earlier != nil && f.Cause == "": // a stall's start is the verdict's
		f.Since, f.StartUnknown = earlier.Since, earlier.StartUnknown
	case f.Since.IsZero():
		f.Since, f.StartUnknown = now, now.Equal(s.FirstRead)
	}
	s.narrowToFlood(f, earlier)
}

// carryOn decides on an open finding that this poll's checks did not make. A finding does not end because its broker has stopped answering.
func (s *Source) carryOn(f Finding, speaksForAnother bool) {
	now, course := s.Health.At, &f.course
	hasFired := f.PartOf == "" && !course.confirmed.Before(s.firesAt(&f))
	switch {
	case speaksForAnother:
		f.SeenAt, course.confirmed = time.Time{}, now
	case (!s.Sees(f.Subject) || s.endingOf(&f).unknown) && !course.fading:
		if f.SeenAt = cmp.Or(f.SeenAt, course.confirmed); s.Health.Up && now.Sub(f.SeenAt) > forgetAfter {
			s.remember(f, now, maybeOver("It could not be read for a day, and may have been deleted."))
			return
		}
		course.confirmed = now
	case hasFired && now.Sub(course.confirmed) < alerts.Named(f.Alert).Outlasts:
		f.SeenAt, course.fading = time.Time{}, true
	default:
		s.end(f)
		return
	}
	s.open = append(s.open, f)
}

// show puts an open finding in the list that people see.
func (s *Source) show(f Finding) {
	if f.course.fading {
		f.Evidence = "It has eased, and ends after " + phrase.Span(alerts.Named(f.Alert).Outlasts) + " without coming back. When last seen: " + f.Evidence
	}
	switch {
	case f.SeenAt.IsZero():
		s.Findings = append(s.Findings, f)
	case f.Severity != Info:
		s.LastSeen = append(s.LastSeen, f)
	}
}

// speaksFor notes that a page, while it is open, tells of the same incident as some other findings.
func (s *Source) speaksFor(page key, others ...key) {
	if s.speakers == nil {
		s.speakers = map[key][]key{}
	}
	for _, other := range others {
		s.speakers[other] = append(s.speakers[other], page)
	}
}

// joinIncidents makes one incident one page. A finding becomes part of a page that fires before it would, and stays so while that page is open.
func (s *Source) joinIncidents() {
	pages := map[key]*Finding{}
	for i := range s.open {
		if f := &s.open[i]; f.Severity == Critical {
			pages[f.key()] = f
		}
	}
	for i := range s.open {
		f := &s.open[i]
		if pages[f.course.speaker] == nil && !f.course.keepsPage {
			f.course.speaker = key{}
			for _, candidate := range s.speakers[f.key()] {
				if page := pages[candidate]; page != nil && page.course.speaker == (key{}) && s.firesFirst(page, f) {
					f.course.speaker = candidate
				}
			}
		}
		if f.PartOf = f.course.speaker.alert; f.PartOf != "" {
			f.course.opened = s.Health.At
		}
	}
}

func (s *Source) firesFirst(page, other *Finding) bool {
	stillToFire := s.firesAt(other).After(s.Health.At) || other.course.opened.Equal(s.Health.At)
	return stillToFire && cmp.Or(s.firesAt(page).Compare(s.firesAt(other)), page.Rank-other.Rank) <= 0
}
