package queuewatch

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// statisticsDue is how long a new queue may go without statistics before that is a fault.
const statisticsDue = time.Minute

const noStatisticsYet = "the broker has no statistics yet, as for a queue just declared or one with a new leader"

// The problems that many queues may share. Each is reported once, with the first queue's name and a count.
var (
	statisticsOverdue = snapshot.Problem{
		Kind: snapshot.Unavailable, What: "some queues", Cause: "the broker has had no statistics for over a minute",
		Fix: "check that rabbitmq_management_agent runs on every node. Before RabbitMQ 4.0 its statistics must be on",
	}
	neededQueueUnread = snapshot.Problem{Kind: snapshot.Unavailable, What: "queues that alerts rest on", Cause: noStatisticsYet, Fix: "wait a few seconds"}
	newQueueUnread    = snapshot.Problem{Kind: snapshot.Unavailable, What: "new queues", Cause: noStatisticsYet, Fix: "wait a few seconds", Optional: true}
	queueMissing      = snapshot.Problem{
		Kind: snapshot.Unavailable, What: "queues that were just there", Cause: "the listing lacks them, and the next must confirm that they were deleted",
		Fix: "wait a few seconds",
	}
)

// Unread names what the latest verdicts had to do without, a line for each cause.
func (t *Tracker) Unread(verdicts []Verdict) []snapshot.Problem {
	queues := map[snapshot.Problem][]string{}
	for i := range verdicts {
		v := &verdicts[i]
		if problem, unread := t.whyUnread(v); unread {
			queues[problem] = append(queues[problem], v.String())
		}
		if v.Error != nil && v.Error.SampleFailure != nil {
			queues[*v.Error.SampleFailure] = append(queues[*v.Error.SampleFailure], v.String())
		}
	}
	for id, h := range t.queues {
		if h.matters && h.mayStillExist(t.now) {
			queues[queueMissing] = append(queues[queueMissing], id.String())
		}
	}
	problems := slices.SortedFunc(maps.Keys(queues), func(a, b snapshot.Problem) int { return strings.Compare(a.What+a.Cause, b.What+b.Cause) })
	for i, p := range problems {
		names := queues[p]
		problems[i].Cause += ": " + slices.Min(names)
		if len(names) > 1 {
			problems[i].Cause += fmt.Sprintf(" and %d more", len(names)-1)
		}
	}
	return problems
}

func (t *Tracker) whyUnread(v *Verdict) (problem snapshot.Problem, unread bool) {
	switch h := t.queues[v.QueueID]; {
	case v.Halted != "":
		return t.halted(v), true
	case h.unreadSince.IsZero():
		return problem, false
	case t.now.Sub(h.unreadSince) > statisticsDue:
		return statisticsOverdue, true
	case h.matters:
		return neededQueueUnread, true
	}
	return newQueueUnread, !v.Exclusive && !v.AutoDelete
}

// halted names the nodes to bring back. The list of nodes knows best: a queue's own list of its online members lags behind.
func (t *Tracker) halted(v *Verdict) snapshot.Problem {
	stopped := slices.DeleteFunc(slices.Clone(v.Members), func(name string) bool {
		if node, known := t.members.nodes[name]; known {
			return node.running
		}
		return slices.Contains(v.Online, name)
	})
	slices.Sort(stopped)
	p := snapshot.Problem{
		Kind: snapshot.Unavailable, What: "queues that need " + strings.Join(stopped, " and "),
		Cause: "a queue is not running, and has the state " + v.Halted, Fix: "bring back " + strings.Join(stopped, " or "),
	}
	if len(stopped) == 0 {
		p.What, p.Fix = "queues on "+v.Node, "see the log of "+v.Node
	}
	return p
}
