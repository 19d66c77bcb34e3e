package findings

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/retention"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

type expiry struct{ *retention.Expiry }

func (e expiry) subject() Subject { return Subject{Group: e.Group, Topic: e.Topic} }

// AddKafkaExpiries adds the findings on unread records that retention will soon take, and gives each stall its deadline.
// Call it after AddKafka and AddKafkaConnectors, with a list in the order of groups and topics.
func (s *Source) AddKafkaExpiries(flags []string, expiries []retention.Expiry) {
	s.expiries = expiries
	c := s.cluster(flags)
	s.giveDeadlines(c)
	for i := range expiries {
		s.Findings = append(s.Findings, run(expiryChecks, c, expiry{&expiries[i]})...)
	}
}

// expiriesOf returns those of a group in one topic, or in all if the subject names none.
func (s *Source) expiriesOf(of Subject) []retention.Expiry {
	first, _ := slices.BinarySearchFunc(s.expiries, Subject{Group: of.Group, Topic: of.Topic}, func(e retention.Expiry, of Subject) int { return expiry{&e}.subject().Compare(of) })
	end := first
	for end < len(s.expiries) && s.expiries[end].Group == of.Group && (of.Topic == "" || s.expiries[end].Topic == of.Topic) {
		end++
	}
	return s.expiries[first:end]
}

func hasUnknownDeadline(e retention.Expiry) bool { return e.Unknown && !e.Unjudged }

func (s *Source) expiryEnding(f *Finding, topic *stall.Topic) ending {
	switch now := s.expiriesOf(f.Subject); {
	case len(now) > 0 && now[0].Overtaken:
		return over(deletedUnread)
	case topic.Idle || topic.Abandoned:
		return maybeOver("The group had been away from the topic for too long to count. Its records were still unread.")
	case topic.LossAt.After(f.course.opened):
		return over(deletedUnread)
	default:
		return over("The group read on, or the retention was extended.")
	}
}

// giveDeadlines completes the findings of stalls, and of failed sinks, which get the earliest of their topics.
func (s *Source) giveDeadlines(c *cluster) {
	for i := range s.Findings {
		f := &s.Findings[i]
		if f.Cause == "" && f.Connector == "" || !f.raisesAlert() {
			continue
		}
		var first retention.Deadline
		for _, e := range s.expiriesOf(f.Subject) {
			if first.At.IsZero() || !e.At.IsZero() && e.At.Before(first.At) {
				first = e.Deadline
			}
		}
		f.Evidence, f.Gist = sentences(f.Evidence, c.timeLeft(first)), sentences(f.Gist, c.deadline(first))
	}
}

var expiryChecks = []check[expiry]{{alerts.KafkaRecordsExpiring, func(c *cluster, e expiry) *Finding {
	if e.Unjudged || e.Used < retention.Urgent {
		return nil
	}
	const gist = "The group's oldest unread records have used three quarters of their time."
	return &Finding{
		Title: "Unread records expiring", Evidence: sentences(gist, c.timeLeft(e.Deadline)), Gist: sentences(gist, c.deadline(e.Deadline)),
		WayOut: []Step{{Text: "Extend the topic's retention first, with the runbook's command. Then find out why the group is so far behind."}},
	}
}}}

// addDeadlines completes the entries of groups and dead-letter topics.
func (s *Source) addDeadlines(all []Watched) {
	index := make(map[place]*Watched, len(all))
	for i := range all {
		index[all[i].place()] = &all[i]
	}
	for i := range s.expiries {
		e := expiry{&s.expiries[i]}
		if w := index[e.subject().place()]; w != nil {
			if w.Deadline = e.At; e.At.IsZero() && e.Unknown && w.LagSeconds != nil {
				w.Pages = sentences(w.Pages, unknownDeadline)
			}
		}
	}
	for i := range s.debts {
		d := debt{&s.debts[i]}
		if w := index[d.subject().place()]; w != nil && !d.Unknown {
			w.Deadline, w.DeadLettersOwed = d.Deadline.At, &d.Count
		}
	}
}

const (
	unknownDeadline = "When retention deletes what waits is not known: that takes DescribeConfigs on the topic."
	deletedUnread   = "Retention deleted records that the group had not read."
)

var limitWords = map[retention.Limit]string{
	retention.ByTime: "The topic's retention.ms",
	retention.BySize: "At the present traffic, the topic's retention.bytes",
	retention.ByPace: "At its pace so far, retention",
}

// timeLeft is for the evidence. It is empty if nothing will delete the records.
func (c *cluster) timeLeft(d retention.Deadline) string {
	switch {
	case d.At.IsZero() && d.Unknown:
		return unknownDeadline
	case d.At.After(c.now):
		return limitWords[d.By] + " may delete the first waiting record in " + roughly(d.At.Sub(c.now)) + ", at " + minute(d.At) + "."
	default:
		return c.deadline(d)
	}
}

// roughly leaves out the units that do not matter beside the largest.
func roughly(d time.Duration) string {
	for _, unit := range []time.Duration{time.Hour, time.Minute} {
		if d > 10*unit {
			return phrase.Span(d.Truncate(unit))
		}
	}
	return phrase.Span(d)
}

// deadline is for a notification. One that rests on a pace moves at each poll, so it is rounded down, the more the further off it is.
func (c *cluster) deadline(d retention.Deadline) string {
	if d.At.IsZero() {
		return ""
	}
	at := d.At
	for _, unit := range []time.Duration{24 * time.Hour, time.Hour, 10 * time.Minute} {
		if d.By != retention.ByTime && d.At.Sub(c.now) > 3*unit {
			at = d.At.Truncate(unit)
			break
		}
	}
	if !at.After(c.now) {
		return limitWords[d.By] + " may delete the first waiting record at any moment."
	}
	return limitWords[d.By] + " may delete the first waiting record from " + minute(at) + "."
}
