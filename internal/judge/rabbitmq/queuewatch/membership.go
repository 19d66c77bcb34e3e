package queuewatch

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// membership follows the nodes that leave the cluster and come back, because each takes its share of the counters along.
type membership struct {
	nodes map[string]member
	// latest is the last change. It stays in force until a poll has come a skew after changedAt, because the nodes
	// and the queues are not read at one moment.
	latest            flow.Cluster
	changedAt, lastAt time.Time
}

type member struct {
	running bool
	// uptime is from when it last ran, and 0 if it has not been seen to run.
	uptime       time.Duration
	stoppedSince time.Time
}

func (m *membership) observe(at time.Time, members map[string]snapshot.NodeState) flow.Cluster {
	if m.lastAt.After(m.changedAt) && m.lastAt.Sub(m.changedAt) >= snapshot.StatisticsSkew {
		m.latest = flow.Cluster{}
	}
	m.lastAt = at
	if members == nil {
		return m.latest
	}
	allRunning, nodes := true, make(map[string]member, len(members))
	for name, now := range members {
		before, known := m.nodes[name]
		restarted := now.Running && (now.Uptime < before.uptime || before.uptime == 0 && !before.running && now.Uptime <= at.Sub(before.stoppedSince))
		if known && (restarted || now.Running != before.running) {
			m.changedAt, m.latest.Changed = at, true
			m.latest.Restarted = m.latest.Restarted || restarted
			m.latest.Rejoined = m.latest.Rejoined || now.Running && !restarted
		}
		switch {
		case now.Running:
			nodes[name] = member{running: true, uptime: now.Uptime}
		case known && !before.running:
			nodes[name] = before
		default:
			nodes[name] = member{uptime: before.uptime, stoppedSince: at}
		}
		allRunning = allRunning && now.Running
	}
	m.nodes = nodes
	cluster := m.latest
	cluster.AllRunning = allRunning
	return cluster
}
