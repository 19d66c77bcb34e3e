package report

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/internal/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/stall"
)

// hangingAfter is past the 15 minutes after which a broker aborts any transaction by default.
const hangingAfter = 20 * time.Minute

const lettersArriving, lettersFlood = "KafkaDeadLettersArriving", "KafkaDeadLetterFlood"

// Kafka adds a Kafka cluster's findings to its report. flags are the arguments that reach the cluster.
func Kafka(into *Source, flags []string, stalls stall.Verdicts, letters []deadletter.Topic) {
	partitions := 0
	for i := range stalls.Groups {
		g := kafkaGroup{&stalls.Groups[i], flags}
		for _, t := range g.Topics {
			partitions += t.Watched
			into.Findings = append(into.Findings, g.topicFindings(t, into.Health.At)...)
		}
	}
	for _, tx := range stalls.Transactions {
		if tx.Open >= hangingAfter {
			into.Findings = append(into.Findings, transactionFinding(tx, flags))
		}
	}
	for _, topic := range letters {
		into.Discovered = append(into.Discovered, Discovered{Subject: Subject{Topic: topic.Name}, Reason: topic.Reason, Sources: topic.Sources})
		if topic.Recent > 0 {
			into.Findings = append(into.Findings, deadLetterFinding(topic, flags))
		}
	}
	if into.Health.Up {
		into.Watching = Count(len(stalls.Groups), "group") + ", " + Count(partitions, "partition") + ", " + Count(len(letters), "dead-letter topic")
	}
}

type kafkaGroup struct {
	*stall.Group
	flags []string
}

func (g kafkaGroup) explain(topic string, more ...string) []string {
	return append(ExplainCommand(g.flags, "--group="+g.Name, "--topic="+topic), more...)
}

func (g kafkaGroup) topicFindings(t stall.Topic, now time.Time) []Finding {
	var findings []Finding
	for i := range t.Partitions {
		if p := &t.Partitions[i]; p.Stall != nil {
			findings = append(findings, g.stallFinding(t.Name, p))
		}
	}
	about := Subject{Group: g.Name, Topic: t.Name}
	if now.Sub(t.LossAt) < time.Hour {
		findings = append(findings, Finding{
			Severity: Warning, Alert: "KafkaRecordsLostToRetention", Title: "Records removed unread", Subject: about, Since: t.LossAt,
			Evidence: "The start of the log has passed the group's commit, so the group will never get the records in between.",
			Command:  g.explain(t.Name),
		})
	}
	if g.Idle && t.Lag > 0 {
		findings = append(findings, Finding{
			Severity: Info, Alert: "KafkaConsumerStopped", Title: "Idle group", Subject: about,
			Evidence: fmt.Sprintf("Its lag is %s, but it has had no member and no new commit while poisonwatch watched. If it should be running, mark it always_on.", humanize.Comma(t.Lag)),
			Command:  g.explain(t.Name),
		})
	}
	return findings
}

func (g kafkaGroup) stallFinding(topic string, p *stall.Partition) Finding {
	f := Finding{
		Severity: Critical, Alert: "KafkaPartitionStalled",
		Subject: Subject{Group: g.Name, Topic: topic, Partition: &p.Index, Offset: &p.Offset},
		Since:   p.Stall.Since,
		Command: g.explain(topic, fmt.Sprintf("--partition=%d", p.Index)),
		History: History{Label: "lag", Points: p.Stall.Lags},
	}
	var why string
	switch p.Stall.Cause {
	case stall.Blocked:
		f.Title, why = "Partition stalled", "Its consumer has left since."
		if owner := p.Stall.Owner; owner != nil {
			why = fmt.Sprintf("Its consumer, %q at %s, is alive but does not move.", owner.ClientID, Printable(owner.ClientHost))
		} else if g.Members > 0 {
			why = "The group has members, but none moves it."
		}
		why += " Likely a poison record, or a hung dependency."
	case stall.CrashLoop:
		f.Title, why = "Consumer in a crash loop", fmt.Sprintf("At least %d consumers have come and gone at this offset. Likely a poison record.", p.Stall.Crashes)
	case stall.Down:
		f.Title, why = "Consumer down", "The group must always run, and lost its consumer."
	case stall.NoConsumer:
		f.Severity, f.Alert = Warning, "KafkaConsumerStopped"
		f.Title, why = "Consumer stopped", "The group was working, and now has no member."
	default:
		f.Severity, f.Title = Suspect, "Partition stood still"
		why = fmt.Sprintf("That is the whole watch, but less than the %s that make a stall: it may just commit seldom.", span(g.Rule.StallAfter))
	}
	lag, _ := p.Lag()
	f.Evidence = fmt.Sprintf("Records have waited at offset %d for %s, with a lag of %s. %s", p.Offset, span(p.Stall.Waited), humanize.Comma(lag), why)
	if !p.Stall.Verified {
		f.Evidence += " The log was not read, so the lag may be only transaction markers."
	}
	return f
}

func transactionFinding(tx stall.Transaction, flags []string) Finding {
	return Finding{
		Severity: Warning, Alert: "KafkaTransactionHanging", Title: "Transaction hanging",
		Subject: Subject{Topic: tx.Topic, Partition: &tx.Partition, Offset: &tx.Offset},
		Since:   tx.Since,
		Command: ExplainCommand(flags, "--topic="+tx.Topic, fmt.Sprintf("--partition=%d", tx.Partition)),
		Evidence: fmt.Sprintf("A transaction has been open for %s, and holds %s back from read_committed consumers. The producer is at fault.",
			span(tx.Open), Count(tx.Held, "offset")),
	}
}

func deadLetterFinding(topic deadletter.Topic, flags []string) Finding {
	f := Finding{
		Severity: Info, Alert: lettersArriving, Title: "Dead letters arriving", Subject: Subject{Topic: topic.Name},
		Evidence: Count(topic.Recent, "dead letter") + " arrived " + lately(topic.Totals, deadletter.RecentWindow),
		Command:  ExplainCommand(flags, "--topic="+topic.Name),
		History:  History{Label: "dead letters", Points: fromZero(topic.Totals)},
	}
	if topic.LastMinute >= floodPerMinute {
		f.Severity, f.Alert, f.Title = Critical, lettersFlood, "Dead-letter flood"
		f.Evidence = Count(topic.LastMinute, "dead letter") + " arrived " + lately(topic.Totals, time.Minute)
	}
	if len(topic.Sources) == 1 {
		f.Evidence += fmt.Sprintf(", from topic %q", topic.Sources[0])
	}
	f.Evidence += "."
	if len(topic.Exceptions) > 0 && topic.Exceptions[0].Class != deadletter.UnknownClass {
		f.Evidence += fmt.Sprintf(" The most frequent exception is %s.", topic.Exceptions[0].Class)
	}
	if topic.Approximate {
		f.Evidence += " The count is approximate."
	}
	return f
}
