package findings

import (
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/connect"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// afterConnector concludes a poll, five minutes after the one before, that has one verdict.
func afterConnector(previous *Source, verdict connect.Connector) *Source {
	s := &Source{Health: snapshot.Health{Up: true, At: previous.Health.At.Add(5 * time.Minute)}}
	verdict.Name = "search"
	s.AddKafkaConnectors(nil, connect.Verdicts{Complete: !verdict.Stale, Connectors: []connect.Connector{verdict}}, stall.Verdicts{})
	s.Conclude(previous)
	return s
}

var failedTask = connect.Connector{State: snapshot.ConnectorFailed, Tasks: []int{0}}

func pagedConnector() *Source {
	return afterConnector(afterConnector(&Source{Health: snapshot.Health{At: time.Unix(0, 0)}}, failedTask), failedTask)
}

func TestHowAFailedConnectorEnds(t *testing.T) {
	for name, c := range map[string]struct {
		then          connect.Connector
		holds, unseen bool
	}{
		"it runs again":         {then: connect.Connector{State: snapshot.ConnectorRunning}},
		"it is paused":          {then: connect.Connector{State: snapshot.ConnectorHalted, Tasks: []int{0}}, unseen: true},
		"it restarts":           {then: connect.Connector{State: snapshot.ConnectorMoving}, holds: true},
		"its workers have gone": {then: connect.Connector{State: snapshot.ConnectorOrphaned, Tasks: []int{0}}, holds: true},
		"its topic is not read": {then: connect.Connector{State: snapshot.ConnectorRunning, Stale: true}, holds: true},
	} {
		s := afterConnector(pagedConnector(), c.then)
		if c.holds != (len(s.LastSeen) == 1) || c.holds == (len(s.Ended) == 1) || !c.holds && s.Ended[0].EndUnseen != c.unseen {
			t.Errorf("%s: last seen %+v, ended %+v", name, s.LastSeen, s.Ended)
		}
	}
}

func TestAFailedConnectorStaysOneAlert(t *testing.T) {
	first, withGroup := pagedConnector(), failedTask
	withGroup.Group = "connect-search"
	restarted := &Source{Health: snapshot.Health{At: first.Health.At.Add(time.Hour)}}
	restarted.Recall(first.Memory(), restarted.Health.At)
	s := afterConnector(restarted, withGroup)
	if len(s.Ended) > 0 || len(s.Readings) != 1 || s.Readings[0].Subject != first.Readings[0].Subject || s.Readings[0].Address != s.Notices[0].Address {
		t.Errorf("ended %+v, readings %+v, notices %+v", s.Ended, s.Readings, s.Notices)
	}
}
