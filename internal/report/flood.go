package report

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// floodPerMinute is the default of both flood alerts.
	floodPerMinute = 1000
	// Fewer arrivals than this say little about their pace.
	leastForPace = 100

	paceTitle    = "Dead letters at a flood's pace"
	paceEvidence = " A minute at that pace is a flood: watch for longer to be sure."
)

// atFloodPace reports whether a count that was watched for under a minute is on its way to a flood.
// It must rise in both halves of the watch, because one burst has no pace.
func atFloodPace(counts snapshot.Trail) bool {
	if len(counts) < 3 {
		return false
	}
	first, middle, last := counts[0], counts[len(counts)/2], counts[len(counts)-1]
	minutes := last.At.Sub(first.At).Minutes()
	return minutes < 1 && first.Value < middle.Value && middle.Value < last.Value && last.Value-first.Value >= max(leastForPace, floodPerMinute*minutes)
}

// lately words the time in which some arrivals came. That is less than their window if the count began at 0 since.
func lately(counts snapshot.Trail, window time.Duration) string {
	if len(counts) > 1 && counts[0].Value == 0 {
		window = min(window, counts[len(counts)-1].At.Sub(counts[0].At))
	}
	if window == time.Minute {
		return "in the last minute"
	}
	return "in the last " + span(window)
}

// fromZero takes the start off a running total, which after some days would flatten any flood.
func fromZero(totals snapshot.Trail) snapshot.Trail {
	rise := slices.Clone(totals)
	for i := range rise {
		rise[i].Value -= totals[0].Value
	}
	return rise
}

// SuspectFloods is for the end of an audit. It makes suspects of the Kafka floods that the watch was too short to count.
func (s Source) SuspectFloods() {
	for i := range s.Findings {
		if f := &s.Findings[i]; f.Alert == lettersArriving && atFloodPace(f.History.Points) {
			f.Severity, f.Alert, f.Title, f.Evidence = Suspect, lettersFlood, paceTitle, f.Evidence+paceEvidence
		}
	}
}
