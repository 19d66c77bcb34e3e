package findings

import (
	"fmt"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var rabbitMQUnhandled = check[queue]{alerts.RabbitMQDeadLettersUnhandled, func(c *cluster, q queue) *Finding {
	owed := q.Error.Owed
	if owed == nil || !q.isOverdue(owed.Age) {
		return nil
	}
	age, deadline, timeLeft := "about", "", ""
	if owed.Undated {
		age = "at least"
	}
	if owed.TTL > 0 {
		timeLeft = "The queue's TTL takes it within " + phrase.Span(owed.TTL-owed.Age) + "."
		deadline = "The queue's TTL is " + phrase.Span(owed.TTL) + ", and the oldest has used three quarters of that or waited a day."
		if owed.Age < owed.TTL && owed.Lost == 0 { // from the first expiry on, this time would move at each poll
			deadline = "The queue's TTL takes the first of them by " + minute(owed.Deadline()) + "."
		}
	}
	replay := phrase.Command("replay", c.flags, "--vhost="+q.VHost, "--queue="+q.Name)
	f := q.aboutDepth("Dead letters unhandled",
		sentences(fmt.Sprintf("Nobody has replayed, dismissed or consumed %s. The oldest has waited %s %s.", phrase.Count(owed.Count, "dead letter"), age, phrase.Span(owed.Age)),
			timeLeft, q.unhandledLoss()),
		sentences("Nobody has replayed, dismissed or consumed them.", deadline))
	f.Figure = Figure{"%.0f are unhandled.", float64(owed.Count)}
	f.WayOut = []Step{
		{Text: "Send them back once the cause is mended, or dismiss them. This is a dry run, until you add --execute.", Command: replay},
		{Text: "To give up on them, move them to a file, from which they can be put back.", Command: append(slices.Clip(replay), "--dismiss", "--save=dismissed.jsonl")},
	}
	return f
}}

// isOverdue takes the age of a dead letter. Where a consumer takes them, that estimate runs up to a minute ahead.
func (q queue) isOverdue(age time.Duration) bool {
	ttl := q.Error.Owed.TTL
	return age >= unhandledFor || ttl > 0 && age >= ttl/4*3 && (q.Depth.Consumers == 0 || age > time.Minute)
}

func (q queue) unhandledLoss() string {
	owed := q.Error.Owed
	if owed.Lost == 0 {
		return ""
	}
	return fmt.Sprintf("%s left the queue unhandled, the last at %s: they expired, or were purged or pushed out.", phrase.Count(owed.Lost, "dead letter"), minute(owed.LostAt))
}

func (q queue) debtEnding() ending {
	if q.Error == nil || q.Error.Owed == nil {
		return noLongerFound
	}
	owed := q.Error.Owed
	words := stillOwed(owed.Count)
	if owed.Taken {
		words = "The oldest were replayed, dismissed or consumed. " + words
	}
	return ending{unknown: q.isOverdue(owed.HeldAge), words: words, loss: q.unhandledLoss(), lostAt: owed.LostAt}
}

// errorQueueTickets all ask somebody to look at the same queue.
var errorQueueTickets = []string{
	alerts.RabbitMQErrorQueueFull.Name, alerts.RabbitMQDeadLettersUnhandled.Name, alerts.RabbitMQErrorQueueUnbounded.Name, alerts.RabbitMQErrorQueueGrowing.Name,
}

// joinTickets makes an error queue's other tickets part of the most urgent one that fires.
func (s *Source) joinTickets() {
	var tickets []*Finding
	leads := map[place]*Finding{}
	for i := range s.open {
		if f := &s.open[i]; f.PartOf == "" && slices.Contains(errorQueueTickets, f.Alert) {
			tickets = append(tickets, f)
			if lead := leads[f.place()]; !s.firesAt(f).After(s.Health.At) && (lead == nil || f.Rank < lead.Rank) {
				leads[f.place()] = f
			}
		}
	}
	for _, f := range tickets {
		if lead := leads[f.place()]; lead != nil && lead.Rank < f.Rank {
			f.PartOf, f.course.opened = lead.Alert, s.Health.At
		}
	}
}
