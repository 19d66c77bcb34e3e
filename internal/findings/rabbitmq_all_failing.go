package findings

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

var allMessagesFailing = check[queue]{alerts.RabbitMQAllMessagesFailing, findAllMessagesFailing}

func findAllMessagesFailing(c *cluster, q queue) *Finding {
	const leastFailed, nearlyAll = 5, 0.9
	window := c.window(2 * time.Minute)
	if !q.Outcomes.Failed.IsSteady(window, leastFailed) || q.Outcomes.FailedShare(window) < nearlyAll || q.Outcomes.FailsByHabit() {
		return nil
	}
	f := q.aboutFailures("Every message fails", window)
	f.Gist, f.Figure = strings.TrimSpace("Nearly all of its messages fail. "+f.Gist), q.depth()
	f.Since = startOfRise(q.Outcomes.Failed.Trail(), c.now.Add(-2*window))
	f.WayOut = []Step{{Text: "No single message is at fault. Look for a new release or a failed dependency, and stop the consumer so that the rest can wait."}}
	return f
}

// startOfRise returns the last reading at which a total was still what it was at a time, or that time.
func startOfRise(totals snapshot.Trail, from time.Time) time.Time {
	first := slices.IndexFunc(totals, func(p snapshot.Point) bool { return !p.At.Before(from) })
	for i := max(0, first); i < len(totals) && totals[i].Value == totals[max(0, first)].Value; i++ {
		from = totals[i].At
	}
	return from
}

func (q queue) aboutFailures(title string, window time.Duration) *Finding {
	evidence := fmt.Sprintf("%.0f%% of the %s that it handled in the last %s failed.",
		100*q.Outcomes.FailedShare(window), phrase.Count(int64(q.Outcomes.Handled.Within(window)), "message"), phrase.Span(window))
	var gist string
	switch {
	case q.FailsInto != "":
		gist = fmt.Sprintf("Its consumer acknowledges them, and %q gets a copy of each.", q.FailsInto)
	case q.Outcomes.Discarded.Within(flow.OutcomeWindow) > 0:
		gist = "Those that are rejected are deleted: no dead-letter route keeps them."
	}
	return &Finding{
		Title: title, Evidence: strings.TrimSpace(evidence + " " + gist), Gist: gist, Figure: Figure{"%.0f%% of its messages fail.", 100 * q.Outcomes.FailedShare(window)},
		History: History{Label: "failures a minute", Points: perMinute(q.Outcomes.Failed.Trail())},
	}
}
