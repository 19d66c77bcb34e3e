package config

import (
	"cmp"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Verdicts returns the settings by which the cluster's queues are judged.
func (r RabbitMQ) Verdicts() queuewatch.Settings {
	return queuewatch.Settings{VHosts: r.VHosts, Queues: r.Queues, ErrorQueues: r.ErrorQueues, FlowOf: r.flowOf}
}

func (r RabbitMQ) flowOf(id snapshot.QueueID) flow.Settings {
	stallAfter, alwaysOn := r.OverridesFor(id.VHost, id.Name)
	return flow.Settings{
		LoopAfter: r.LoopAfter, StallAfter: cmp.Or(stallAfter, r.StallAfter), ExactStallAfter: stallAfter > 0,
		AlwaysOn: alwaysOn, AlwaysOnByName: r.IsAlwaysOnByName(id.VHost, id.Name),
	}
}
