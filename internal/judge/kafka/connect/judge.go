package connect

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/mirror"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// handOverTime is twice the default of scheduled.rebalance.max.delay.ms, for which the workers wait for one that has left.
	handOverTime = 10 * time.Minute
	// retiredAfter is the age from which a failure no longer counts if none of its Connect cluster's workers is there.
	retiredAfter = 24 * time.Hour
)

// Verdicts is the outcome of one poll.
type Verdicts struct {
	// Complete is true if every status topic was read to its end.
	Complete bool
	// Connectors are by name, without the deleted ones. Of namesakes in several Connect clusters, the worst off stands for all.
	Connectors []Connector
}

// Connector is the verdict on one connector.
type Connector struct {
	Name  string
	State snapshot.ConnectorState
	// Group is a sink's consumer group, and empty for a source.
	Group string

	// Stale is true if this poll could not read the connector's status topic to its end.
	Stale bool

	// The rest describes a failure, also one that does not count: a task stays failed while its connector is paused.
	Since time.Time
	// Tasks lists the failed tasks. Itself is true if the connector's own instance has failed.
	Tasks  []int
	Itself bool
	// Worker and Exception are those of the first failure. URL is that worker's REST API, or empty if it has none.
	Worker, URL string
	Exception   framework.Thrown
}

// HasFailure reports whether the connector or one of its tasks is marked as failed.
func (c *Connector) HasFailure() bool { return c.Itself || len(c.Tasks) > 0 }

// InDoubt reports whether an earlier failure may still go on, though the state is not ConnectorFailed.
func (c *Connector) InDoubt() bool {
	return c.Stale || c.State == snapshot.ConnectorMoving || c.State == snapshot.ConnectorOrphaned && c.HasFailure()
}

// Judge takes an answer for each of Fetches, and sets Connector on the snapshot's groups that are sinks.
func (f *Follower) Judge(snap *snapshot.Kafka, answers []snapshot.Fetched) Verdicts {
	f.take(answers)
	out, worst := Verdicts{Complete: snap.Up}, map[string]Connector{}
	for _, name := range slices.Sorted(maps.Keys(f.found)) {
		t := f.found[name]
		out.Complete, t.everCurrent = out.Complete && t.current, t.everCurrent || t.current
		if !t.everCurrent || t.refused {
			continue
		}
		t.linkGroups(snap)
		for _, c := range t.judge(snap, mayBeCopy(name, snap)) {
			if c.State > worst[c.Name].State && f.groupFilter.Allows(cmp.Or(c.Group, groupPrefix+c.Name)) {
				worst[c.Name] = c
			}
		}
	}
	sinks := map[string]snapshot.ConnectorState{}
	for _, name := range slices.Sorted(maps.Keys(worst)) {
		c := worst[name]
		if sinks[c.Group] = max(sinks[c.Group], c.State); c.State != snapshot.ConnectorDeleted {
			out.Connectors = append(out.Connectors, c)
		}
	}
	for i := range snap.Groups {
		markSink(&snap.Groups[i], sinks[snap.Groups[i].Name])
	}
	return out
}

func markSink(g *snapshot.Group, state snapshot.ConnectorState) {
	switch {
	case g.Name == "" || state == snapshot.ConnectorDeleted && len(g.Members) > 0: // somebody else reads with that group now
	case state == snapshot.ConnectorHalted:
		// A paused task stays in its group, and reads nothing. Without it, neither its patience runs nor is the pause learned as a habit.
		g.Connector, g.State, g.Members, g.Glimpses, g.SubscriptionKnown = state, snapshot.EmptyState, nil, nil, false
		for _, topic := range g.Topics {
			for i := range topic.Positions {
				topic.Positions[i].OwnerNumber = 0
			}
		}
	default:
		g.Connector = state
	}
}

const groupPrefix = "connect-"

func (t *statusTopic) linkGroups(snap *snapshot.Kafka) {
	maps.DeleteFunc(t.groups, func(name, group string) bool {
		return t.connectors[name] == nil && snap.AllGroups && !snap.HasGroup(group)
	})
	for name := range t.connectors {
		if t.groups[name] == "" && snap.HasGroup(groupPrefix+name) {
			t.groups[name] = groupPrefix + name
		}
	}
	// consumer.override.group.id can rename a sink's group.
	for i := range snap.Groups {
		if name := framework.SinkOf(&snap.Groups[i]); t.connectors[name] != nil {
			t.groups[name] = snap.Groups[i].Name
		}
	}
}

// mayBeCopy reports whether MirrorMaker may have brought a topic from another cluster. It puts that cluster's
// alias and a dot before the name, unless it is told not to, and leaves out topics such as its own mm2-status.ALIAS.internal.
func mayBeCopy(name string, snap *snapshot.Kafka) bool {
	return !strings.HasSuffix(name, "internal") && (strings.Contains(name, ".") || len(mirror.Topics(snap)) > 0)
}

func (t *statusTopic) judge(snap *snapshot.Kafka, mayBeCopy bool) []Connector {
	var all []Connector
	anyWorker := t.anyWorker(snap)
	for name, own := range t.connectors {
		c := Connector{Name: name, Group: t.groups[name], State: own.state(snap, anyWorker), Stale: !t.current}
		if own.any(is(failed)) {
			c.describeFailure(own, snap)
		}
		recent := own.any(func(s *status) bool { return s.state == failed && snap.At.Sub(s.at) < retiredAfter })
		if c.State == snapshot.ConnectorFailed && !anyWorker && (mayBeCopy || !recent) {
			c.State = snapshot.ConnectorOrphaned
		}
		all = append(all, c)
	}
	for name, group := range t.groups {
		if t.connectors[name] == nil { // compaction has removed its tombstones
			all = append(all, Connector{Name: name, Group: group, State: snapshot.ConnectorDeleted})
		}
	}
	return all
}

func (t *statusTopic) anyWorker(snap *snapshot.Kafka) bool {
	for _, own := range t.connectors {
		if own.any(func(s *status) bool { return snap.ConnectWorkers[s.worker] != "" }) {
			return true
		}
	}
	return false
}

func (own statuses) any(holds func(*status) bool) bool {
	for _, s := range own {
		if holds(s) {
			return true
		}
	}
	return false
}

func is(state string) func(*status) bool { return func(s *status) bool { return s.state == state } }

// state sums a connector's statuses up. A failed task stays so whatever becomes of its connector, so the connector's own status comes first.
func (own statuses) state(snap *snapshot.Kafka, anyWorker bool) snapshot.ConnectorState {
	head := own[itself]
	switch {
	case head == nil || head.state == destroyed:
		return snapshot.ConnectorDeleted
	case head.state == paused || head.state == stopped:
		return snapshot.ConnectorHalted
	case head.state == unassigned && head.isLeftOver(snap, anyWorker) && !own.any(is(running)):
		return snapshot.ConnectorDeleted
	case own.any(func(s *status) bool { return s.state == failed && (head.state != unassigned || s.at.After(head.at)) }):
		return snapshot.ConnectorFailed
	case head.state == unassigned || own.any(is(restarting)):
		return snapshot.ConnectorMoving
	case own.any(func(s *status) bool { return s != head && s.state == running && snap.ConnectWorkers[s.worker] == "" }):
		return snapshot.ConnectorOrphaned
	default:
		return snapshot.ConnectorRunning
	}
}

// isLeftOver takes in one more poll of an unassigned connector, and reports whether it has been deleted, which often leaves no tombstone.
// A worker that shuts down writes the same status, but then leaves its group, and others take the connector over.
func (s *status) isLeftOver(snap *snapshot.Kafka, anyWorker bool) bool {
	s.polls, s.workerLeft = s.polls+1, s.workerLeft || snap.ConnectWorkers[s.worker] == ""
	return anyWorker && (s.polls > 1 && !s.workerLeft || snap.At.Sub(s.at) > handOverTime)
}

var hostAndPort = regexp.MustCompile(`^(?:[\w.-]+|\[[\da-fA-F:.]+\]):\d+$`)

func (c *Connector) describeFailure(own statuses, snap *snapshot.Kafka) {
	var first *status
	for _, task := range slices.Sorted(maps.Keys(own)) {
		s := own[task]
		if s.state != failed {
			continue
		}
		if first == nil || s.at.Before(first.at) {
			first = s
		}
		if task == itself {
			c.Itself = true
		} else {
			c.Tasks = append(c.Tasks, task)
		}
	}
	c.Worker, c.Exception = first.worker, first.exception
	if snapshot.PlausibleTimestamp(first.at, snap.At) {
		c.Since = first.at
	}
	if hostAndPort.MatchString(c.Worker) {
		c.URL = cmp.Or(snap.ConnectWorkers[c.Worker], "http") + "://" + c.Worker
	}
}
