package findings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/owed"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/retention"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// unhandledFor is how long a dead letter may wait before that is a ticket, on both brokers.
const unhandledFor = owed.Overdue

type debt struct{ *owed.Debt }

func (d debt) subject() Subject { return Subject{Topic: d.Topic} }

// AddKafkaDebts adds the findings on a Kafka cluster's unhandled dead letters.
func (s *Source) AddKafkaDebts(flags []string, debts []owed.Debt) {
	c := s.cluster(flags)
	s.debts = debts
	for i := range debts {
		s.Findings = append(s.Findings, run([]check[debt]{kafkaUnhandled}, c, debt{&debts[i]})...)
	}
}

var kafkaUnhandled = check[debt]{alerts.KafkaDeadLettersUnhandled, func(c *cluster, d debt) *Finding {
	if d.Oldest.IsZero() || d.Waited(c.now) < unhandledFor && d.Deadline.Used < retention.Urgent {
		return nil
	}
	replay := phrase.Command("replay", c.flags, "--topic="+d.Topic)
	return &Finding{
		Title: "Dead letters unhandled",
		Evidence: sentences(
			fmt.Sprintf("Nobody has replayed, dismissed or read %s. The oldest has waited %s.", phrase.Count(d.Count, "dead letter"), roughly(d.Waited(c.now))),
			c.timeLeft(d.Deadline), d.loss()),
		Gist:   sentences("Nobody has replayed, dismissed or read them.", c.deadline(d.Deadline)),
		Figure: Figure{"%.0f are unhandled.", float64(d.Count)},
		WayOut: []Step{
			{Text: "Send them back once the cause is mended, or dismiss them. This is a dry run, until you add --execute.", Command: replay},
			{Text: "To give up on them, mark them as handled. That deletes nothing, and can be undone.", Command: append(slices.Clip(replay), "--dismiss")},
		},
	}
}}

var fateWords = map[owed.Fate]string{
	owed.Replayed:  "The oldest were replayed.",
	owed.Dismissed: "The oldest were dismissed.",
	owed.Consumed:  "A consumer group read past the oldest.",
	owed.Deleted:   "The oldest were deleted unhandled.",
}

func (s *Source) debtEnding(topic string) ending {
	i := slices.IndexFunc(s.debts, func(d owed.Debt) bool { return d.Topic == topic })
	if i < 0 {
		return maybeOver("The topic is gone, or no longer watched. Its dead letters were never handled.")
	}
	d := debt{&s.debts[i]}
	return ending{unknown: d.Unknown || (d.Undated || d.Deadline.Unknown) && d.Fate == "", words: sentences(fateWords[d.Fate], stillOwed(d.Count)), loss: d.loss(), lostAt: d.LostAt}
}

func stillOwed(count int64) string {
	if count > 0 {
		return "That leaves " + phrase.Count(count, "dead letter") + " unhandled, with time to spare."
	}
	return "None is owed now."
}

func (d debt) loss() string {
	if d.Lost == 0 {
		return ""
	}
	return fmt.Sprintf("Retention or a purge has deleted %s unhandled, the last at %s.", phrase.Count(d.Lost, "dead letter"), minute(d.LostAt))
}

func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), " ")
}
