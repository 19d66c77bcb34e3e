package explain

import (
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// QueueJSON is the answer of explain --queue --output=json. What the broker did not report is null.
type QueueJSON struct {
	VHost      string             `json:"vhost"`
	Queue      string             `json:"queue"`
	Type       snapshot.QueueType `json:"type"`
	Role       topology.Kind      `json:"role"`
	RoleReason string             `json:"role_reason"`
	Feeders    []string           `json:"feeders,omitempty"`
	Targets    []string           `json:"targets,omitempty"`
	Depth      *depthJSON         `json:"depth"`
	Findings   []findings.Finding `json:"findings"`
	// AboutMessages says what Messages are, or why there are none.
	AboutMessages string         `json:"about_messages"`
	Messages      []shownMessage `json:"messages"`
	*Flood
	Park  []step `json:"park,omitempty"`
	Bound []step `json:"bound,omitempty"`
}

type depthJSON struct {
	Messages  int64  `json:"messages"`
	Ready     int64  `json:"ready"`
	Unacked   int64  `json:"unacknowledged"`
	Consumers *int64 `json:"consumers"`
}

// JSON is what Write says, for a program.
func (q Queue) JSON() *QueueJSON {
	answer := &QueueJSON{
		VHost: q.VHost, Queue: q.Name, Type: q.Type, Role: q.Role.Kind, RoleReason: q.Role.Reason, Feeders: q.Role.Feeders, Targets: q.Targets,
		Findings: append([]findings.Finding{}, q.found()...), AboutMessages: q.aboutMessages(), Messages: q.shownMessages(), Bound: q.boundSteps(), Flood: q.Flood,
	}
	_, answer.Park = q.parkSteps()
	if d := q.Depth; d != nil {
		answer.Depth = &depthJSON{d.Messages, d.Ready(), d.Unacked, nil}
		if !q.ConsumersUnread {
			answer.Depth.Consumers = &d.Consumers
		}
	}
	return answer
}
