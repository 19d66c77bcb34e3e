package findings

import (
	"cmp"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Fewer arrivals than this say little about their pace.
const leastForPace = 100

// floodPerMinute returns the threshold of one dead-letter topic or error queue.
func (s Settings) floodPerMinute(of Subject) float64 {
	for _, o := range s.Overrides {
		if o.FloodPerMinute != nil && o.Applies(of.VHost, cmp.Or(of.Queue, of.Topic)) {
			return float64(*o.FloodPerMinute)
		}
	}
	return s.Thresholds.Number(alerts.FloodPerMinute)
}

// judgeFlood returns what describe gives if a topic or queue is flooded, the same as a suspect if it is on its way there, or nil.
func (c *cluster) judgeFlood(of Subject, lastMinute int64, counts snapshot.Trail, describe func() *Finding) *Finding {
	switch threshold := c.floodPerMinute(of); {
	case float64(lastMinute) >= threshold:
		return describe()
	case c.Suspects && atPace(counts, threshold):
		f := describe()
		f.Severity, f.Title = Suspect, "Dead letters at a flood's pace"
		f.Evidence += " A minute at that pace is a flood: watch for longer to be sure."
		return f
	default:
		return nil
	}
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
