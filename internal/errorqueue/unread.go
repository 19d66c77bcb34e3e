package errorqueue

import (
	"fmt"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// statisticsDue is how long a new queue may go without statistics before that is a fault.
const statisticsDue = time.Minute

// Unread names what the latest verdicts had to do without, a line for each cause.
func (t *Tracker) Unread(verdicts []Verdict) (problems []snapshot.Problem) {
	var overdue, newErrorQueues, newOthers, unsampled []*Verdict
	for i := range verdicts {
		v := &verdicts[i]
		switch since := t.queues[v.QueueID].unreadSince; {
		case v.Halted != "":
			problems = append(problems, snapshot.Problem{
				Kind: snapshot.Unavailable, What: v.String(), Cause: "it is not running: its state is " + v.Halted,
				Fix: "bring back its node, " + v.Node + ", or see that node's log",
			})
		case since.IsZero():
		case t.now.Sub(since) > statisticsDue:
			overdue = append(overdue, v)
		case v.Error != nil:
			newErrorQueues = append(newErrorQueues, v)
		case !v.Exclusive && !v.AutoDelete:
			newOthers = append(newOthers, v)
		}
		if v.Error != nil && v.Error.SampleFailure != nil {
			unsampled = append(unsampled, v)
		}
	}
	add := func(queues []*Verdict, p snapshot.Problem) {
		if len(queues) == 0 {
			return
		}
		if p.Cause += ": " + queues[0].String(); len(queues) > 1 {
			p.Cause += fmt.Sprintf(" and %d more", len(queues)-1)
		}
		problems = append(problems, p)
	}
	const noneYet, wait = "the broker has no statistics yet, as for a queue just declared", "wait a few seconds"
	add(overdue, snapshot.Problem{
		Kind: snapshot.Unavailable, What: "some queues", Cause: "the broker has had no statistics for over a minute",
		Fix: "check that statistics are switched on, and that rabbitmq_management_agent runs on every node",
	})
	add(newErrorQueues, snapshot.Problem{Kind: snapshot.Unavailable, What: "new error queues", Cause: noneYet, Fix: wait})
	add(newOthers, snapshot.Problem{Kind: snapshot.Unavailable, What: "new queues", Cause: noneYet, Fix: wait, Optional: true})
	if len(unsampled) > 0 {
		add(unsampled, *unsampled[0].Error.SampleFailure)
	}
	return problems
}
