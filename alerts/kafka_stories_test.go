package alerts_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/backlog"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/connect"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/owed"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/retention"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/record/drift"
	"github.com/poisonwatch/poisonwatch/internal/rulepack"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const m = time.Minute

// kafkaPoll is the verdicts of one poll, which a story fills in.
type kafkaPoll struct {
	at time.Duration
	// known is for how long this exporter, or its memory, has watched.
	known      time.Duration
	health     *snapshot.Health
	stalls     stall.Verdicts
	letters    []deadletter.Topic
	delays     []backlog.Delay
	connectors []connect.Connector
	changes    []findings.PayloadChange
	expiries   []retention.Expiry
	debts      []owed.Debt
}

type kafkaJudge struct {
	fill  func(*kafkaPoll)
	since *time.Duration
	polls int
}

func kafka(fill func(*kafkaPoll)) judge { return &kafkaJudge{fill: fill} }

func (k *kafkaJudge) system() string { return "kafka" }

func (k *kafkaJudge) next(keepsState bool) judge {
	if keepsState {
		return &kafkaJudge{fill: k.fill, since: k.since}
	}
	return kafka(k.fill)
}

func (k *kafkaJudge) check(at time.Duration, into *findings.Source) {
	k.since, k.polls = cmp.Or(k.since, &at), k.polls+1
	p := &kafkaPoll{at: at, known: at - *k.since, health: &into.Health}
	k.fill(p)
	p.stalls.Complete = into.Health.Complete() && k.polls > 1
	if !into.Health.Up {
		p.stalls.Groups, p.letters = nil, nil
	}
	into.AddKafka(into.Settings.Flags, p.stalls, p.letters)
	into.AddKafkaConnectors(into.Settings.Flags, connect.Verdicts{Complete: into.Health.Up, Connectors: p.connectors}, p.stalls)
	into.AddKafkaDelays(into.Settings.Flags, p.delays)
	into.AddKafkaPayloads(into.Settings.Flags, findings.Payloads{Changes: p.changes}, p.letters)
	into.AddKafkaExpiries(into.Settings.Flags, p.expiries)
	into.AddKafkaDebts(into.Settings.Flags, p.debts)
}

func (p *kafkaPoll) during(from, to time.Duration) bool { return from <= p.at && p.at < to }

func (p *kafkaPoll) reads(topic stall.Topic) {
	topic.Name, topic.HasLag, topic.Notable, topic.Rule.StallAfter = "orders", true, true, 2*m
	p.stalls.Groups = []stall.Group{{Name: "billing", Topics: []stall.Topic{topic}}}
}

// stands is a partition in which records have waited since 1:00. Its cause shows once they have been watched for 2 minutes.
func (p *kafkaPoll) stands(index int32, evidence stall.Stall) stall.Partition {
	partition := stall.Partition{Index: index, Committed: true, LogRead: true, Waiting: p.at > m && p.known > 0, Commit: 5, Offset: 5, End: 11}
	if min(p.at-m, p.known) >= 2*m {
		evidence.Verified, evidence.Since, evidence.Waited = true, epoch.Add(m), p.at-m
		partition.Stall = &evidence
	}
	return partition
}

func stalledAs(evidence stall.Stall) judge {
	return kafka(func(p *kafkaPoll) { p.reads(stall.Topic{Partitions: []stall.Partition{p.stands(0, evidence)}}) })
}

// deadLetters is a topic that receives so many a minute between two times.
func (p *kafkaPoll) deadLetters(perMinute float64, from, to time.Duration) *deadletter.Topic {
	within := func(window time.Duration) int64 {
		return int64(perMinute * max(0, min(p.at, to)-max(p.at-window, from)).Minutes())
	}
	p.letters = []deadletter.Topic{{
		Name: "orders.DLT", Sources: []string{"orders"}, Recent: within(deadletter.RecentWindow), LastMinute: within(m),
		Surge: deadletter.Surge{Since: epoch.Add(from), Exception: "java.net.SocketTimeoutException"},
	}}
	return &p.letters[0]
}

func (p *kafkaPoll) allFailing(topic *deadletter.Topic, from, to time.Duration) {
	if p.during(from+2*m, to) {
		topic.Failing = []deadletter.Failing{{Source: "orders", Group: "billing", Since: epoch.Add(from), Letters: topic.Recent}}
	}
}

func badRecord(partition int32, records int) *culprit.Evidence {
	return &culprit.Evidence{
		Topic: "orders", Partition: partition, Offset: 8, LastOffset: 8, Behind: 3, Records: records, Broken: true,
		Confidence: culprit.Strong, Reason: culprit.Malformed, Detail: "it is 100% not JSON",
	}
}

// payloadChanges is a change that is found at 1:30. behind says that a group has not got past it.
func (p *kafkaPoll) payloadChanges(behind bool) {
	if found := m + 2*poll; p.at >= found {
		change := drift.Change{Evidence: *badRecord(0, 200), Found: epoch.Add(found)}
		change.NewestShare = 0.25
		p.changes = []findings.PayloadChange{{Change: change, Past: []string{"mailer"}, Behind: behind}}
	}
}

func stallPage(says ...string) firing {
	return firing{alert: alerts.KafkaPartitionStalled, before: 3*m + 45*time.Second, by: 4 * m, says: says}
}

func kafkaStories() []story {
	poison := stall.Stall{Cause: stall.Blocked, Culprit: badRecord(2, 1), CulpritInLastBatch: true}
	far := stall.Stall{Cause: stall.Blocked, Culprit: badRecord(0, 1)}
	flood := firing{alert: alerts.KafkaDeadLetterFlood, before: m, by: 2 * m}
	return []story{
		{name: "a slow consumer", length: 10 * m, judge: stalledAs(stall.Stall{Cause: stall.Slow})},
		{name: "a page leads with the culprit's partition", length: 5 * m, judge: kafka(func(p *kafkaPoll) {
			p.reads(stall.Topic{Partitions: []stall.Partition{p.stands(0, poison), p.stands(1, poison), p.stands(2, poison)}})
		}), want: []firing{stallPage(
			`Partition stalled on main: group "billing", topic "orders", partition 2, at offset 5, since 1970-01-01 00:01 UTC. The culprit is the record at offset 8: it is 100% not JSON.`,
			"Skip it", "explain --config.file=/etc/pw.yml --group=billing --topic=orders --partition=2",
		)}},
		{name: "a bad record that the consumer has not reached", length: 5 * m, judge: stalledAs(far), want: []firing{stallPage("may not have met it", "Do not skip")}},
		{name: "a release", length: 5 * m, judge: stalledAs(stall.Stall{Cause: stall.CrashLoop, Culprit: badRecord(0, 500), CulpritInLastBatch: true}),
			want: []firing{stallPage("in 500 waiting records", "Roll the producer back")}},
		{name: "a commit outside the log", length: 5 * m, judge: stalledAs(stall.Stall{Cause: stall.OutOfRange}), want: []firing{stallPage("reset the commit")}},
		{name: "an unknown habit", length: 5 * m, judge: stalledAs(stall.Stall{Cause: stall.Stuck, StartUnknown: true}),
			want: []firing{{alert: alerts.KafkaConsumerStuck, before: 3 * m, by: 4 * m, says: []string{"at least since"}}}},
		{name: "a stopped consumer, across a new pod", length: 125 * m, judge: stalledAs(stall.Stall{Cause: stall.NoConsumer}), pods: []newPod{{from: 60 * m, to: 66 * m}},
			want: []firing{{alert: alerts.KafkaConsumerStopped, before: 122 * m, by: 123 * m, says: []string{"since 1970-01-01 00:01", "Start the consumer"}}}},

		{name: "a failed connector, across a new pod and a move to another worker", length: 20 * m, pods: []newPod{{from: 4 * m, to: 6 * m}}, judge: kafka(func(p *kafkaPoll) {
			switch {
			case p.during(8*m, 13*m):
				p.connectors = []connect.Connector{{Name: "cdc", State: snapshot.ConnectorMoving}}
			case p.during(m, 15*m):
				p.connectors = []connect.Connector{{Name: "cdc", State: snapshot.ConnectorFailed, Tasks: []int{0, 2}, Worker: "a:8083", URL: "http://a:8083"}}
			}
		}), want: []firing{{alert: alerts.KafkaConnectorFailed, before: m + 45*time.Second, by: 2 * m, still: 15 * m, goneBy: 17 * m, says: []string{
			`connector "cdc"`, "Tasks 0, 2 failed", "curl --fail -X POST 'http://a:8083/connectors/cdc/restart?includeTasks=true&onlyFailed=true'",
		}}}},

		{name: "999 dead letters a minute", length: 10 * m, judge: kafka(func(p *kafkaPoll) { p.deadLetters(999, m, 9*m) }),
			want: []firing{{alert: alerts.KafkaDeadLettersArriving, before: m, by: 2 * m}}},
		{name: "one burst, at a slow scrape", length: 12 * m, scrape: m, judge: kafka(func(p *kafkaPoll) { p.deadLetters(4000, m, m+poll) }),
			want: []firing{{alert: flood.alert, before: m, by: 2 * m, still: 6 * m, goneBy: 8 * m, says: []string{"1,000 records in a minute", "SocketTimeoutException", "Stop the consumer"}}}},
		{name: "a flood in which all records fail is one page, while either lasts", length: 25 * m, judge: kafka(func(p *kafkaPoll) {
			p.allFailing(p.deadLetters(2000, m, 5*m), m, 15*m)
		}), want: []firing{{alert: flood.alert, before: m, by: 4 * m, still: 19 * m, goneBy: 21 * m, says: []string{`Group "billing" dead-letters nearly all`}}}},
		{name: "all records fail, and then they flood", length: 15 * m, judge: kafka(func(p *kafkaPoll) { p.allFailing(p.deadLetters(2000, 6*m, 20*m), m, 20*m) }),
			want: []firing{{alert: alerts.KafkaAllRecordsFailing, before: 2 * m, by: 3 * m}}},

		{name: "a changed payload", length: 5 * m, judge: kafka(func(p *kafkaPoll) { p.payloadChanges(p.at > 3*m) }),
			want: []firing{{alert: alerts.KafkaPayloadChanged, before: m, by: 2 * m, says: []string{"from offset 8 on", `past them: "mailer"`, "25 in 100"}}}},
		{name: "a changed payload that a group does not reach", length: 11 * m, judge: kafka(func(p *kafkaPoll) { p.payloadChanges(true) }),
			want: []firing{{alert: alerts.KafkaPayloadChanged, before: 9 * m, by: 10 * m}}},
		{name: "a changed payload that stalls its only group is no ticket, even afterwards", length: 12 * m, judge: hang(6*m, func(p *kafkaPoll) {
			if p.payloadChanges(p.at < 6*m); p.during(2*m-2*poll, 6*m) {
				p.changes[0].Past = nil
			}
		}), want: []firing{{alert: alerts.KafkaPartitionStalled, before: 3 * m, by: 4 * m, still: 5 * m, goneBy: 7 * m, says: []string{"from offset 8 on"}}}},
		{name: "it is a ticket after the page, if another group has got past it", length: 12 * m, judge: hang(6*m, func(p *kafkaPoll) {
			if p.payloadChanges(p.at < 6*m); p.at >= 6*m {
				p.changes[0].Past = []string{"billing", "mailer"}
			}
		}), want: []firing{
			{alert: alerts.KafkaPartitionStalled, before: 3 * m, by: 4 * m, still: 5 * m, goneBy: 7 * m, says: []string{`past them: "mailer"`}},
			{alert: alerts.KafkaPayloadChanged, before: 5 * m, by: 7 * m},
		}},

		{name: "a loss to retention", length: 65 * m, pods: []newPod{{from: 20 * m, to: 22 * m}}, judge: kafka(func(p *kafkaPoll) {
			if p.at >= m {
				p.reads(stall.Topic{LossAt: epoch.Add(m)})
			}
		}), want: []firing{{alert: alerts.KafkaRecordsLostToRetention, by: m, still: 60 * m, goneBy: 62 * m}}},
		{name: "unread records near their retention, which is unknown for a while and then extended", length: 20 * m, judge: kafka(func(p *kafkaPoll) {
			deadline := retention.Deadline{At: epoch.Add(16 * m), By: retention.ByTime, Used: p.at.Minutes() / 16}
			if p.at >= 13*m {
				deadline = retention.Deadline{Unknown: p.at < 15*m}
			}
			p.expiries = []retention.Expiry{{Group: "billing", Topic: "orders", Deadline: deadline}, {Group: "old", Topic: "orders", Deadline: deadline, Unjudged: true}}
		}), want: []firing{{alert: alerts.KafkaRecordsExpiring, before: 11 * m, by: 12 * m, still: 14 * m, goneBy: 15 * m, says: []string{"from 1970-01-01 00:16 UTC", "Extend"}}}},
		{name: "dead letters wait for a day, and are dismissed", length: 10 * m, judge: kafka(func(p *kafkaPoll) {
			if p.debts = []owed.Debt{{Topic: "orders.DLT"}}; p.at < 8*m {
				p.debts[0].Count, p.debts[0].Oldest = 480, epoch.Add(3*m-24*time.Hour)
				p.debts[0].First = []backlog.Unread{{Arrived: p.debts[0].Oldest}}
			}
		}), want: []firing{{alert: alerts.KafkaDeadLettersUnhandled, before: 2 * m, by: 3 * m, still: 7 * m, goneBy: 8 * m, says: []string{"480 are unhandled"}}}},
		{name: "dead letters expire, and the last notification says so", length: 10 * m, judge: kafka(func(p *kafkaPoll) {
			if p.debts = []owed.Debt{{Topic: "orders.DLT", Lost: 480, LostAt: epoch.Add(4 * m)}}; p.at < 4*m {
				p.debts[0] = owed.Debt{Topic: "orders.DLT", Count: 480, Oldest: epoch, Deadline: retention.Deadline{At: epoch.Add(4 * m), By: retention.ByTime, Used: p.at.Minutes() / 4}}
			}
		}), want: []firing{{alert: alerts.KafkaDeadLettersUnhandled, before: 2 * m, by: 6 * m, still: 6 * m, goneBy: 7 * m, says: []string{"deleted 480 dead letters unhandled"}}}},
		{name: "a hanging transaction", length: 25 * m, judge: kafka(func(p *kafkaPoll) {
			if p.at < 22*m {
				p.stalls.Transactions = []stall.Transaction{{Topic: "orders", Held: 3, Since: epoch, Open: p.at}}
			}
		}), want: []firing{{alert: alerts.KafkaTransactionHanging, before: 19 * m, by: 20 * m, still: 21 * m, goneBy: 22 * m}}},
		{name: "a delay, beside one that is excused", length: 36 * m, judge: kafka(func(p *kafkaPoll) {
			p.delays = []backlog.Delay{{Group: "billing", Topic: "orders", Waited: p.at}, {Group: "old", Topic: "orders", Waited: 2 * p.at, Excuse: backlog.Idle}}
		}), want: []firing{{alert: alerts.KafkaConsumerDelayed, before: 32 * m, by: 33 * m, says: []string{"33 minutes behind"}}}},
	}
}

// hang is a brisk consumer that hangs on ordinary records until a time. An exporter that never saw it brisk calls it slow.
func hang(until time.Duration, change func(*kafkaPoll)) judge {
	return kafka(func(p *kafkaPoll) {
		cause := stall.Blocked
		if p.known < p.at {
			cause = stall.Slow
		}
		if p.reads(stall.Topic{}); p.at < until {
			p.reads(stall.Topic{Partitions: []stall.Partition{p.stands(0, stall.Stall{Cause: cause})}})
		}
		change(p)
	})
}

func kafkaHoldStories() []story {
	nothing := func(*kafkaPoll) {}
	until := func(still, goneBy time.Duration) []firing {
		return []firing{{alert: alerts.KafkaPartitionStalled, before: 3 * m, by: 5 * m, still: still, goneBy: goneBy}}
	}
	flood := func(to time.Duration, change func(*kafkaPoll)) judge {
		return kafka(func(p *kafkaPoll) { p.deadLetters(2000, m, to); change(p) })
	}
	outage := func(p *kafkaPoll) { p.health.Up = !p.during(7*m, 25*m) }
	refused := func(p *kafkaPoll) {
		if p.at >= 7*m {
			p.health.Problems = []snapshot.Problem{{Kind: snapshot.Timeout, What: "another broker"}}
		}
	}
	kept, lost := []newPod{{from: 6 * m, to: 12 * m}}, []newPod{{from: 6 * m, to: 8 * m, losesState: true}}
	return []story{
		{name: "a stall ends when it moves", length: 12 * m, scrape: m, judge: hang(8*m, nothing), want: until(7*m+45*time.Second, 8*m)},
		{name: "a stall outlasts a new pod", length: 25 * m, judge: hang(time.Hour, nothing), pods: kept, want: until(0, 0)},
		{name: "a stall ends between two pods", length: 20 * m, judge: hang(8*m, nothing), pods: kept, want: until(11*m, 13*m)},
		{name: "a stall outlasts an outage", length: 30 * m, judge: hang(time.Hour, outage), want: until(0, 0)},
		{name: "a stall outlasts a new pod in an outage", length: 30 * m, judge: hang(time.Hour, outage), pods: []newPod{{from: 9 * m, to: 10 * m}}, want: until(0, 0)},
		{name: "a stall outlasts the loss of the state, until it moves", length: 35 * m, judge: hang(30*m, nothing), pods: lost, want: until(29*m, 30*m)},
		{name: "the same at a slow scrape", length: 35 * m, scrape: m, judge: hang(30*m, nothing), pods: lost, want: until(29*m, 30*m)},
		{name: "the same, while another part is unreadable", length: 20 * m, judge: hang(15*m, refused), pods: lost, want: until(14*m, 15*m)},
		{name: "the state is lost in an outage", length: 35 * m, judge: hang(30*m, outage), pods: lost, want: until(29*m, 30*m)},
		{name: "the state is lost, and it has moved meanwhile", length: 15 * m, judge: hang(7*m, nothing), pods: lost, want: until(7*m, 9*m)},
		{name: "no exporter comes back", length: 130 * m, judge: hang(3*time.Hour, nothing), pods: []newPod{{from: 6 * m, to: 3 * time.Hour}}, want: until(120*m, 127*m)},

		{name: "a flood outlasts a new pod", length: 20 * m, judge: flood(time.Hour, nothing), pods: kept, want: []firing{{alert: alerts.KafkaDeadLetterFlood, by: 2 * m}}},
		{name: "a flood ends between two pods", length: 20 * m, judge: flood(6*m, nothing), pods: kept,
			want: []firing{{alert: alerts.KafkaDeadLetterFlood, by: 2 * m, still: 11 * m, goneBy: 12 * m}}},
		{name: "a flood ends in an outage", length: 35 * m, judge: flood(10*m, outage),
			want: []firing{{alert: alerts.KafkaDeadLetterFlood, by: 2 * m, still: 25 * m, goneBy: 31 * m}}},
	}
}

func TestKafkaStories(t *testing.T) {
	t.Parallel()
	ruleChange{}.run(t, slices.Concat(kafkaStories(), kafkaHoldStories()))
}

// Thanos Ruler and vmalert add their own labels to every series that they record.
func TestPagesHoldUnderARulerThatAddsLabels(t *testing.T) {
	t.Parallel()
	ruleChange{change: func(rules []rulepack.Rule) []rulepack.Rule {
		for i := range rules {
			if rules[i].Record != "" {
				rules[i].Labels = map[string]string{"ruler": "eu-1"}
			}
		}
		return rules
	}}.run(t, kafkaHoldStories()[:10])
}

func TestPagesFireWithNothingRecorded(t *testing.T) {
	t.Parallel()
	ruleChange{change: func(rules []rulepack.Rule) []rulepack.Rule {
		return slices.DeleteFunc(rules, func(r rulepack.Rule) bool { return r.Record != "" })
	}}.run(t, kafkaHoldStories()[:1])
}
