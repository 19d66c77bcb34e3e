package explain

import (
	"fmt"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestParkingSaysWhatCanBeLost(t *testing.T) {
	stuck, missing := snapshot.Depth{Messages: 30, Unacked: 10}, snapshot.QueueSettings{DeadLetterExchange: new("missing")}
	for name, c := range map[string]struct {
		depth             snapshot.Depth
		redeliverRate     float64
		arguments, policy snapshot.QueueSettings
		want              string
	}{
		"a hung consumer":            {depth: stuck, want: "can delete up to 10 held messages"},
		"a loop":                     {depth: stuck, redeliverRate: 5, want: "poisonwatch skip --vhost=/ --queue=orders"},
		"a broken route by policy":   {policy: missing, want: `"dead-letter-routing-key":"orders.dlq"`},
		"a broken route by argument": {arguments: missing, want: "Declare the exchange that it names"},
	} {
		broker := snapshot.Version{Major: 4, Minor: 2}
		q := Queue{Broker: broker, Detail: snapshot.QueueDetail{RedeliverRate: c.redeliverRate}, Verdict: &queuewatch.Verdict{
			Queue: &snapshot.Queue{
				QueueID: snapshot.QueueID{VHost: "/", Name: "orders"}, Type: snapshot.Quorum, Depth: &c.depth, Arguments: c.arguments, Policy: &c.policy,
			},
			Limits: topology.Effective(snapshot.Quorum, c.arguments, c.policy, broker), Role: topology.Role{Kind: topology.Work},
		}}
		if q.Limits.Exchange.IsSet() {
			q.Loss.Risk = topology.MissingExchange
		}
		if _, steps := q.parkSteps(); !strings.Contains(fmt.Sprint(steps), c.want) {
			t.Errorf("%s: no %q in %v", name, c.want, steps)
		}
	}
}
