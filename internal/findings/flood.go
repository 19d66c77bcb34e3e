package findings

import (
	"cmp"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Fewer arrivals than this say little about their pace.
const leastForPace = 100

// threshold returns a threshold's value for one subject. Only a flood's can differ between them.
func (s Settings) threshold(t *alerts.Threshold, of Subject) float64 {
	for _, o := range s.Overrides {
		if t == alerts.FloodPerMinute && o.FloodPerMinute != nil && o.Applies(of.VHost, cmp.Or(of.Queue, of.Topic)) {
			return float64(*o.FloodPerMinute)
		}
	}
	return s.Thresholds.Number(t)
}

// judgeFlood returns what describe gives if a topic or queue is flooded, the same as a suspect if it is on its way there, or nil.
func (c *cluster) judgeFlood(arrivals *alerts.Gauge, of Subject, lastMinute int64, counts snapshot.Trail, describe func() *Finding) *Finding {
	switch {
	case c.reaches(arrivals, of, float64(lastMinute)):
		return describe()
	case c.floods(of, lastMinute, counts):
		f := describe()
		f.Severity, f.Title = Suspect, "Dead letters at a flood's pace"
		f.Evidence += " A minute at that pace is a flood: watch for longer to be sure."
		return f
	default:
		return nil
	}
}

// floods reports whether judgeFlood has a finding.
func (c *cluster) floods(of Subject, lastMinute int64, counts snapshot.Trail) bool {
	threshold := c.threshold(alerts.FloodPerMinute, of)
	return float64(lastMinute) >= threshold || c.Suspects && atPace(counts, threshold)
}

// atPace reports whether a count that was watched for under a minute is on its way to a threshold.
// It must rise in both halves of the watch, because one burst has no pace.
func atPace(counts snapshot.Trail, perMinute float64) bool {
	if len(counts) < 3 {
		return false
	}
	first, middle, last := counts[0], counts[len(counts)/2], counts[len(counts)-1]
	minutes := last.At.Sub(first.At).Minutes()
	return minutes < 1 && first.Value < middle.Value && middle.Value < last.Value && last.Value-first.Value >= max(leastForPace, perMinute*minutes)
}

// lately words the time in which some arrivals came. That is less than their window if the count began at 0 since.
func lately(counts snapshot.Trail, window time.Duration) string {
	if len(counts) > 1 && counts[0].Value == 0 {
		window = min(window, counts[len(counts)-1].At.Sub(counts[0].At))
	}
	if window == time.Minute {
		return "in the last minute"
	}
	return "in the last " + phrase.Span(window)
}

// perMinute turns a running total into the pace between each two readings, so that a steady flood is drawn level.
func perMinute(totals snapshot.Trail) snapshot.Trail {
	var pace snapshot.Trail
	for i := 1; i < len(totals); i++ {
		if minutes := totals[i].At.Sub(totals[i-1].At).Minutes(); minutes > 0 {
			pace = append(pace, snapshot.Point{At: totals[i].At, Value: (totals[i].Value - totals[i-1].Value) / minutes})
		}
	}
	return pace
}

func arrivedIn(window time.Duration, what string, count int64) Figure {
	if window == time.Minute {
		return Figure{"It received %.0f " + what + " in a minute.", float64(count)}
	}
	return Figure{"It received %.0f " + what + " in " + phrase.Span(window) + ".", float64(count)}
}

// narrowToFlood keeps older dead letters out of a flood's commands. A second surge within the flood does not move its start.
func (s *Source) narrowToFlood(f, earlier *Finding) {
	switch {
	case earlier != nil && (f.LettersSince.IsZero() || earlier.LettersSince.Before(f.LettersSince)):
		f.LettersSince = earlier.LettersSince
	case earlier == nil && !f.Since.After(s.FirstRead):
		f.LettersSince = time.Time{}
	}
	if f.LettersSince.IsZero() {
		return
	}
	since := "--since=" + f.LettersSince.UTC().Format(time.RFC3339)
	f.Command = append(slices.Clip(f.Command), since)
	for i, step := range f.WayOut {
		if slices.Contains(step.Command, "replay") {
			f.WayOut[i].Command = append(slices.Clip(step.Command), since)
		}
	}
}
