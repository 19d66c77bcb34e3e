package queuewatch

import (
	"cmp"
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/errorqueue"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// judged is one queue on its way to a verdict.
type judged struct {
	Verdict
	inGraph *topology.Queue
	past    *history
	// published counts the new messages that were published to it since the last poll.
	published int64
	// wasRecalled is set if the last poll was an earlier exporter's.
	wasRecalled bool
	// retryUnread is set if AwaitingRetry leaves out a queue.
	retryUnread bool
}

// judgeVHost judges every queue's role and flow first, because an error queue's arrivals depend on its feeders' rejects.
// What has become of each queue's messages depends on both.
func (t *Tracker) judgeVHost(queues []*topology.Queue, snap *snapshot.RabbitMQ, cluster flow.Cluster) []Verdict {
	graph := topology.Connect(queues, snap.Topology.VHosts[queues[0].VHost])
	listed := make([]judged, 0, len(queues))
	for _, q := range queues {
		j := judged{inGraph: q, past: t.queues[q.QueueID]}
		if !j.past.lastListed.Equal(t.now) {
			continue
		}
		j.Verdict = Verdict{
			Queue: q.Queue, Limits: q.Limits, Retries: q.Retries(), HasSureTarget: q.HasSureTarget(), RoutesEveryKey: q.RoutesEveryKey(),
			Role: graph.Role(q, t.settings.ErrorQueues), Loss: graph.Loss(q, snap.Topology.Current),
		}
		j.past.mayBeSource = false
		j.RetryQueues, j.AwaitingRetry, j.retryUnread = q.RetryQueues()
		listed = append(listed, j)
	}
	t.judgeFlows(listed, snap, cluster)
	rejects, rejectsEver := t.feederRejects(listed)
	intakes := map[*topology.Queue]topology.Intake{}
	for i := range listed {
		if j := &listed[i]; t.settings.Queues.Allows(j.Name) {
			if t.judgeErrorQueue(j, snap.Version, rejects[j.inGraph], rejectsEver[j.inGraph]); j.Error != nil && j.Error.Arrivals != nil {
				intakes[j.inGraph] = topology.Intake{Arrived: j.Error.Arrivals.Fresh + j.Error.Arrivals.Meanwhile, Complete: j.Error.Arrivals.Complete && snap.Topology.Current}
			}
		}
	}
	intakeOfTargets, republished := graph.Gather(intakes), republishedBySource(listed)
	t.noteCopies(listed, snap.Topology.VHosts[queues[0].VHost])
	verdicts := make([]Verdict, 0, len(listed))
	for i := range listed {
		j := &listed[i]
		if !t.settings.Queues.Allows(j.Name) {
			continue
		}
		if j.Flow != nil {
			t.addOutcomes(j, republished[j.Name], intakeOfTargets)
		}
		if j.Circling() != nil {
			j.Round = slices.Compact(slices.Sorted(slices.Values(append(j.inGraph.Ring(), j.RetryQueues...))))
		}
		if j.Error != nil || j.Depth != nil {
			j.past.matters = j.Error != nil || j.Stall() != nil || j.InLoop()
		}
		verdicts = append(verdicts, j.Verdict)
	}
	return verdicts
}

// judgeFlows begins with the delay queues, since what is published to one says something of its work queue.
func (t *Tracker) judgeFlows(listed []judged, snap *snapshot.RabbitMQ, cluster flow.Cluster) {
	postponed := map[string]*int64{} // by the work queue that a delay queue is named after, as default.DQ is
	for i := range listed {
		if j := &listed[i]; j.inGraph.IsNamedLikeDelay() {
			t.judgeFlow(j, snap, cluster, nil)
			work := j.Name[:max(0, strings.LastIndexAny(j.Name, ".-_"))]
			postponed[work] = new(*cmp.Or(postponed[work], new(int64)) + j.published)
		}
	}
	for i := range listed {
		if j := &listed[i]; !j.inGraph.IsNamedLikeDelay() {
			t.judgeFlow(j, snap, cluster, postponed[j.Name])
		}
	}
}

func (t *Tracker) judgeFlow(j *judged, snap *snapshot.RabbitMQ, cluster flow.Cluster, postponed *int64) {
	if j.Counters == nil {
		j.past.flow.Missed()
		j.CountersLost = j.Depth != nil && j.past.flow.HasCounted()
		j.past.uncounted = j.past.uncounted || j.CountersLost
		return
	}
	j.Flow = j.past.flow.Judge(flow.Reading{
		At: t.now, Queue: j.Queue, Cluster: cluster, Limits: j.Limits, Role: j.Role.Kind,
		Retries: j.Retries, AwaitingRetry: j.AwaitingRetry, RetryUnread: j.retryUnread, Postponed: postponed,
		HoldsDelayed: j.inGraph.IsNamedLikeDelay(), Acknowledged: snap.Topology.AcknowledgedStreams[j.QueueID],
	})
	grown := j.Flow.Grown
	j.wasRecalled, j.past.recalled = j.past.recalled, false
	switch {
	case j.Role.Kind != topology.Error:
	case j.past.uncounted:
		grown = snapshot.Counters{} // the arrivals of that time were counted by the depth, and must not come again as one burst
	case j.wasRecalled:
		grown = errorqueue.WithoutAtOnce(j.Queue, grown)
	default:
		grown = j.past.rotation.Without(t.now, j.Queue, grown)
	}
	j.published, j.past.totals, j.past.uncounted = grown.Published, j.past.totals.Plus(grown), false
}

// feederRejects returns, for each queue, the rejects that are sure to have been dead-lettered into it:
// since the last poll, and about how many since the broker's counters began.
func (t *Tracker) feederRejects(listed []judged) (sinceLastPoll, ever map[*topology.Queue]int64) {
	sinceLastPoll, ever = map[*topology.Queue]int64{}, map[*topology.Queue]int64{}
	for i := range listed {
		j := &listed[i]
		if j.Flow == nil {
			continue
		}
		rejected := j.past.rejectsAwaitingRoute + j.Flow.Rejected
		j.past.rejectsAwaitingRoute = 0
		if j.HasSureTarget {
			sinceLastPoll[j.inGraph], ever[j.inGraph] = rejected, max(0, j.Counters.Unsettled()-j.Depth.Unacked)
		} else if j.past.isYoung(t.now) {
			j.past.rejectsAwaitingRoute = rejected
		}
	}
	return topology.Forward(sinceLastPoll), topology.Forward(ever)
}

// republishedBySource counts, by the name of a work queue, what was published to the error queue that is named after it.
// That is how Spring's RepublishMessageRecoverer and MassTransit fail a message: they acknowledge it, and publish a copy.
func republishedBySource(listed []judged) map[string]flow.Fate {
	fates := map[string]flow.Fate{}
	for i := range listed {
		if j := &listed[i]; j.Role.NamedAfter != "" && j.Counters != nil {
			fate := fates[j.Role.NamedAfter]
			fates[j.Role.NamedAfter] = flow.Fate{Republished: fate.Republished + j.published, RepublishedEver: fate.RepublishedEver + j.Counters.Published}
		}
	}
	return fates
}

func (t *Tracker) addOutcomes(j *judged, fate flow.Fate, intakeOfTargets map[*topology.Queue]topology.Intake) {
	if j.FailsInto != "" {
		fate.Republished = max(fate.Republished, j.Flow.Grown.Settled)
	}
	switch intake, byOwnKeys := intakeOfTargets[j.inGraph]; {
	case j.RejectsVanish():
		fate.Lost = j.Flow.Gone
	case byOwnKeys:
		fate.Lost = j.past.unarrived.observe(t.now, t.lastAt, j.Flow, intake.Arrived, intake.Complete)
	}
	fate.Lost = j.past.flow.Confirm(fate.Lost)
	j.past.outcomes.Add(t.now, j.Queue, j.Flow, fate)
	j.Outcomes = j.past.outcomes
}

func (t *Tracker) judgeErrorQueue(j *judged, broker snapshot.Version, feederRejects, feederRejectsEver int64) {
	h := j.past
	if j.Role.Kind != topology.Error {
		if h.errors != nil && h.policyKnown {
			h.errors.Suspend()
		}
		return
	}
	if h.errors == nil {
		h.errors = &errorqueue.History{}
	}
	r := errorqueue.Reading{
		At: t.now, Queue: j.Queue, Broker: broker, Limits: j.Limits, Role: j.Role, StallAfter: h.stallAfter, Totals: h.totals,
		ConsumerRejects: j.Flow != nil && j.Flow.ConsumerRejects, FeederRejects: feederRejects, FeederRejectsEver: feederRejectsEver,
	}
	if j.Flow != nil {
		r.Taken = j.Flow.Finished
	}
	if h.isYoung(t.now) {
		r.DeclaredAt = h.declaredAt
	}
	j.Error = h.errors.Judge(r, &t.disks)
}
