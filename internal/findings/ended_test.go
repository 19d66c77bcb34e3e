package findings

import (
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func remembered(alert *alerts.Alert, subject Subject, at time.Time) *Source {
	f := Finding{Alert: alert.Name, Severity: Severity(alert.Severity), Subject: subject, Since: at}
	if len(alert.Causes) > 0 {
		f.Cause = alert.Causes[0]
	}
	s := &Source{}
	s.Recall(Memory{Open: []SavedFinding{{Finding: f, Command: []string{"poisonwatch"}, Opened: at, Confirmed: at}}}, time.Now())
	return s
}

func TestOnlyAnEndThatWasSeenIsOver(t *testing.T) {
	partition := Subject{Group: "billing", Topic: "orders", Partition: new(int32(1)), Offset: new(int64(5))}
	at := func(offset int64) []stall.Partition {
		return []stall.Partition{{Index: 1, Committed: true, Commit: offset, Offset: offset}}
	}
	for name, c := range map[string]struct {
		alert           *alerts.Alert
		subject         Subject
		now             stall.Topic
		doubted, unseen bool
	}{
		"the commit moved":          {alert: alerts.KafkaPartitionStalled, subject: partition, now: stall.Topic{Partitions: at(6), Watched: 1}},
		"it is left out as healthy": {alert: alerts.KafkaPartitionStalled, subject: partition, now: stall.Topic{Watched: 2}},
		"the commit was deleted":    {alert: alerts.KafkaPartitionStalled, subject: partition, now: stall.Topic{Partitions: make([]stall.Partition, 1), Watched: 1}, unseen: true},
		"the settings changed":      {alert: alerts.KafkaPartitionStalled, subject: partition, now: stall.Topic{Watched: 2}, doubted: true, unseen: true},
		"a consumer came and hangs": {alert: alerts.KafkaConsumerStopped, subject: partition, now: stall.Topic{Partitions: at(5), Watched: 1}, unseen: true},
		"the group read on":         {alert: alerts.KafkaRecordsExpiring, subject: partition.whole()},
		"the group turned idle":     {alert: alerts.KafkaRecordsExpiring, subject: partition.whole(), now: stall.Topic{Idle: true}, unseen: true},
	} {
		previous := remembered(c.alert, c.subject, time.Now())
		if c.doubted {
			previous.Doubt()
		}
		c.now.Name = "orders"
		s := &Source{Health: snapshot.Health{Up: true, At: time.Now().Add(time.Hour)}}
		s.AddKafka(nil, stall.Verdicts{Complete: true, Groups: []stall.Group{{Name: "billing", Topics: []stall.Topic{c.now}}}}, nil)
		s.Conclude(previous)
		if len(s.Ended) != 1 || s.Ended[0].EndUnseen != c.unseen {
			t.Errorf("%s: ended %+v", name, s.Ended)
		}
	}
}

func TestOnlyAFindingThatRestsOnAWindowExpiresWhileTheExporterIsAway(t *testing.T) {
	anHourAgo := time.Now().Add(-time.Hour)
	if s := remembered(alerts.KafkaDeadLetterFlood, Subject{Topic: "orders.DLT"}, anHourAgo); len(s.open) != 0 || len(s.Ended) != 1 {
		t.Errorf("of a flood, %d are open and %d ended", len(s.open), len(s.Ended))
	}
	if s := remembered(alerts.KafkaConnectorFailed, Subject{Connector: "search"}, anHourAgo); len(s.open) != 1 {
		t.Errorf("a connector's page has ended: %+v", s.Ended)
	}
}

func TestNewSettingsEndNoPageThatCannotBeRead(t *testing.T) {
	previous := remembered(alerts.KafkaPartitionStalled, Subject{Group: "billing", Topic: "orders", Partition: new(int32(1))}, time.Now())
	previous.Doubt()
	s := &Source{Health: snapshot.Health{Up: true, At: time.Now(), Problems: []snapshot.Problem{{Kind: snapshot.Timeout}}}}
	s.AddKafka(nil, stall.Verdicts{}, nil)
	if s.Conclude(previous); len(s.LastSeen) != 1 {
		t.Errorf("last seen %+v, ended %+v", s.LastSeen, s.Ended)
	}
}
