package rabbitmq

import (
	"context"
	"net/http"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func (r *Reader) addNodes(ctx context.Context, snap *snapshot.RabbitMQ) {
	ctx, cancel := context.WithTimeout(ctx, r.cfg.Timeout)
	defer cancel()
	nodes, err := listed(r.api.hole(ctx, columns("name running uptime disk_free disk_free_limit disk_free_alarm mem_alarm")).ListNodes())
	// The monitoring tag unlocks both the nodes and the full list of virtual hosts.
	snap.Topology.AllListed = err == nil
	if err != nil {
		problem := r.diagnose("the nodes' disks and alarms", err)
		if hasStatus(err, http.StatusUnauthorized) {
			problem.Kind, problem.Cause = snapshot.Permission, "the user lacks the monitoring tag, without which virtual hosts hidden from it go unnoticed too"
			problem.Fix = "rabbitmqctl set_user_tags " + r.user() + " monitoring"
		}
		problem.Optional = true
		snap.Problems = append(snap.Problems, problem)
		return
	}
	snap.Members = make(map[string]snapshot.NodeState, len(nodes))
	for _, n := range nodes {
		snap.Members[n.Name] = snapshot.NodeState{Running: n.IsRunning, Uptime: time.Duration(n.Uptime) * time.Millisecond}
		if n.IsRunning && n.DiskFreeLimit > 0 { // zero stands for absent
			snap.Nodes = append(snap.Nodes, snapshot.Node{
				Name: n.Name, DiskFree: int64(n.DiskFree), DiskFreeLimit: int64(n.DiskFreeLimit),
				DiskAlarm: n.DiskFreeAlarm, MemoryAlarm: n.MemAlarm,
			})
		}
	}
}

// haltMinorities drops the figures of each quorum queue that has lost half its nodes or more. Newer brokers give such a
// queue the state "minority" themselves. 3.10 goes on calling it running, and repeats its last figures.
func haltMinorities(snap *snapshot.RabbitMQ) {
	for i := range snap.Queues {
		q, stopped := &snap.Queues[i], 0
		for _, name := range q.Members {
			if node, known := snap.Members[name]; known && !node.Running {
				stopped++
			}
		}
		if q.Type == snapshot.Quorum && q.Halted == "" && stopped > 0 && 2*stopped >= len(q.Members) {
			q.Halted, q.Policy, q.Depth, q.BodyBytes, q.Counters = "minority", nil, nil, nil, nil
		}
	}
}

// seesMajority reports whether most of the cluster's members run. It is true if the members are not known.
func seesMajority(members map[string]snapshot.NodeState) bool {
	stopped := 0
	for _, member := range members {
		if !member.Running {
			stopped++
		}
	}
	return stopped == 0 || 2*stopped < len(members)
}
