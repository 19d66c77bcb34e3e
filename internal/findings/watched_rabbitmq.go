package findings

import (
	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func (s *Source) watchedInRabbitMQ() []Watched {
	all := make([]Watched, 0, len(s.Listing.Queues))
	for i := range s.queues {
		all = append(all, s.watchedQueue(queue{&s.queues[i]}))
	}
	for i := range s.Listing.Queues {
		if subject := (Subject{VHost: s.Listing.Queues[i].VHost, Queue: s.Listing.Queues[i].Name}); s.queue(subject) == nil {
			w, _ := s.unjudged(KindQueue, subject)
			all = append(all, w)
		}
	}
	return all
}

func (s *Source) watchedQueue(q queue) Watched {
	w := Watched{Kind: KindQueue, Subject: q.subject(), State: NotRead, Pages: notRead}
	if q.Error != nil {
		w.Kind = KindErrorQueue
	}
	switch {
	case q.Error != nil && q.Error.Arrivals != nil:
		w.State, w.Pages = Quiet, s.floodOutlook(w.Subject)
		w.history = History{Label: "messages", Points: q.Error.Depths}
		if owed := q.Error.Owed; owed != nil {
			w.DeadLettersOwed, w.Deadline = &owed.Count, owed.Deadline()
		}
		if q.Error.Arrivals.Recent > 0 {
			w.State = Receiving
		}
	case q.Flow != nil:
		w.State = q.state()
		if lag, known := q.lag(); known {
			w.Lag = &lag
			s.noteAge(&w, s.Health.At.Sub(q.Flow.Oldest))
		}
		o := outlook{thresholds: s.Settings.Thresholds}
		q.foretell(&o)
		o.into(&w)
	}
	return w
}

// lag is not known for a stream, which keeps the messages that have been read.
func (q queue) lag() (lag int64, known bool) {
	if q.Depth == nil || q.Type == snapshot.Stream {
		return 0, false
	}
	return q.Depth.Messages, true
}

func (q queue) state() State {
	switch lag, known := q.lag(); {
	case !known || q.Role.Kind == topology.Delay:
		return Quiet
	case q.Depth.Consumers == 0 && !q.ConsumersUnread:
		return NoConsumer
	case lag > 0:
		return Behind
	default:
		return CaughtUp
	}
}

func (q queue) foretell(o *outlook) {
	if q.Role.Kind == topology.Delay {
		o.say("It only holds messages back on their way to another queue, so their wait never pages.")
		return
	}
	ahead := q.Flow.Outlook
	habit := "Its habit is not known yet"
	switch {
	case ahead.Settings.ExactStallAfter:
		habit = "It has its own stall_after"
	case ahead.HabitKnown && ahead.UsualPause > 0:
		habit = "It settles messages about every " + phrase.Spoken(ahead.UsualPause)
	case ahead.HabitKnown:
		habit = "It settles a message within " + phrase.Spoken(ahead.Settings.StallAfter)
	case ahead.Settings.AlwaysOn:
		habit = "It is always_on"
	}
	hang := alerts.RabbitMQQueueStalled
	if !ahead.Witnessed {
		hang = alerts.RabbitMQConsumerStuck
		o.offerStallAfter(ahead.Patience)
	}
	o.say(habit + ", so a hang " + o.raises(hang, ahead.Patience) + ".")
	if q.Type == snapshot.Stream {
		o.say("In a stream, that holds only for a consumer that acknowledges.")
		return
	}
	o.say("A message that keeps coming back " + o.raises(alerts.RabbitMQRedeliveryLoop, ahead.Settings.LoopAfter) + ".")
	switch {
	case ahead.Settings.AlwaysOn:
		o.say("A stop with messages waiting " + o.raises(alerts.RabbitMQQueueStalled, ahead.Settings.StallAfter) + ".")
		return
	case q.Flow.HasHadConsumer:
		o.say("A stop with messages waiting " + o.raises(alerts.RabbitMQConsumerStopped, ahead.Settings.StallAfter) + ".")
	default:
		o.say("It has never been seen with a consumer, so having none raises nothing.")
	}
	o.offerAlwaysOn()
}
