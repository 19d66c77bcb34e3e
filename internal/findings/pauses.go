package findings

import "github.com/poisonwatch/poisonwatch/internal/phrase"

// followPauses keeps the card of a slow consumer that has just moved on, for twice as long as its pause lasted.
// A healthy sink's card is then steady, and does not come and go with each commit.
func (s *Source) followPauses(previous *Source) {
	now := s.Health.At
	shown := map[place]bool{}
	for i := range s.Findings {
		if s.Findings[i].Cause != "" {
			shown[s.Findings[i].whole().place()] = true
		}
	}
	for _, f := range previous.Findings {
		if f.Severity == Info && f.Cause != "" && !shown[f.whole().place()] && s.Sees(f.Subject) {
			pause := now.Sub(f.Since)
			f.Evidence = "Its last pause lasted " + phrase.Span(pause) + ", and is over. Nothing has paged."
			f.History.Label = "lag in that pause"
			f.course.confirmed, f.Offset = now.Add(2*pause), nil
			s.BetweenPauses = append(s.BetweenPauses, f)
		}
	}
	for _, f := range previous.BetweenPauses {
		if !shown[f.whole().place()] && now.Before(f.course.confirmed) && s.Sees(f.Subject) {
			s.BetweenPauses = append(s.BetweenPauses, f)
		}
	}
}
