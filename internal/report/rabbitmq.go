package report

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/internal/errorqueue"
)

// The defaults of the alerts that these findings stand for.
const (
	queueGrowthSpan  = 10 * time.Minute
	queueGrowth      = 10
	heavyHeaderBytes = 1024
	heavyBodyBytes   = 16384
	diskHorizon      = 4 * time.Hour
)

// RabbitMQ adds a RabbitMQ cluster's findings to its report, with suspects in an audit. flags are the arguments that reach the cluster.
func RabbitMQ(s *Source, flags []string, verdicts []errorqueue.Verdict, audit bool) {
	for i := range verdicts {
		v := &verdicts[i]
		subject := Subject{VHost: v.VHost, Queue: v.Name}
		if v.Error != nil {
			s.Discovered = append(s.Discovered, Discovered{Subject: subject, Reason: v.Error.Reason, Sources: v.Error.Feeders})
		}
		for _, f := range QueueFindings(v) {
			if f.Severity != Suspect || audit {
				f.Subject = subject
				f.Command = ExplainCommand(flags, "--vhost="+v.VHost, "--queue="+v.Name)
				s.Findings = append(s.Findings, f)
			}
		}
	}
	s.Watching = Count(len(verdicts), "queue") + ", " + Count(len(s.Discovered), "error queue")
}

// QueueFindings says what is wrong with one queue, suspects included.
func QueueFindings(v *errorqueue.Verdict) (findings []Finding) {
	checks := []func(*errorqueue.Verdict) Finding{queueLoop, queueLoss}
	if v.Error != nil && v.Error.Arrivals != nil {
		checks = append(checks, queueFlood, queueFillingDisk, queueUnbounded, queueFull, queueGrowing, queueHeavy)
	}
	for _, check := range checks {
		if f := check(v); f.Severity != "" {
			findings = append(findings, f)
		}
	}
	return findings
}

func queueLoop(v *errorqueue.Verdict) Finding {
	c := v.Circling
	if c == nil || !c.Loop && !c.Throughout {
		return Finding{}
	}
	f := Finding{
		Severity: Critical, Alert: "RabbitMQRedeliveryLoop", Title: "A likely loop, or many messages failing", Since: c.Since,
		Evidence: fmt.Sprintf("Messages came back to the queue %s while %s were settled. It holds %s.",
			Count(c.Returned, "time"), humanize.Comma(c.Settled), Count(v.Depth.Messages, "message")),
		History: History{Label: "returns a second", Points: c.Rate},
	}
	if !c.Loop {
		f.Severity, f.Title = Suspect, "Messages circled for the whole watch"
		f.Evidence += " It was watched for " + span(c.Watched) + ", which is too short to call it a loop."
	}
	return f
}

func queueLoss(v *errorqueue.Verdict) Finding {
	f := Finding{Severity: Warning, Alert: "RabbitMQDeadLetterLossRisk", Title: "Dead letters would vanish"}
	switch loss := v.Loss; loss.Risk {
	case errorqueue.MissingExchange:
		f.Evidence = fmt.Sprintf("Its dead-letter exchange %q does not exist, so the broker drops what fails.", loss.Exchange)
	case errorqueue.NoRoute:
		f.Evidence = fmt.Sprintf("Its failed messages go to exchange %q, which routes them to no queue.", loss.Exchange)
		if loss.Key.IsSet() {
			f.Evidence = fmt.Sprintf("Its failed messages go to exchange %q with the key %q, which reaches no queue.", loss.Exchange, loss.Key.Value)
		}
	case errorqueue.DeliveryLimitWithoutExchange:
		f.Evidence = fmt.Sprintf("It has a delivery limit of %d and no dead-letter exchange, so a message that keeps failing is dropped.", v.Limits.DeliveryLimit.Value)
		if v.Circling == nil {
			f.Severity, f.Evidence = Info, f.Evidence+" No redelivery has been seen while watching."
		}
	default:
		return Finding{}
	}
	return f
}

func queueFlood(v *errorqueue.Verdict) Finding {
	a := v.Error.Arrivals
	if a.LastMinute < floodPerMinute && !atFloodPace(a.PerMinute) {
		return Finding{}
	}
	evidence := Count(a.LastMinute, "message") + " arrived " + lately(a.PerMinute, time.Minute)
	if a.LowerBound {
		evidence = "At least " + evidence
	}
	if feeders := v.Error.Feeders; len(feeders) == 1 {
		evidence += fmt.Sprintf("; it is fed by %q", feeders[0])
	}
	f := Finding{
		Severity: Critical, Alert: "RabbitMQDeadLetterFlood", Title: "Dead-letter flood", Evidence: evidence + ".",
		History: History{Label: "arrivals a minute", Points: a.PerMinute},
	}
	if a.LastMinute < floodPerMinute {
		f.Severity, f.Title, f.Evidence = Suspect, paceTitle, f.Evidence+paceEvidence
	}
	return f
}

// aboutDepth is a finding whose history is the queue's depth.
func aboutDepth(v *errorqueue.Verdict, severity Severity, alert, title, evidence string) Finding {
	return Finding{Severity: severity, Alert: alert, Title: title, Evidence: evidence, History: History{Label: "messages", Points: v.Error.Depths}}
}

func queueFillingDisk(v *errorqueue.Verdict) Finding {
	left := v.Error.DiskFullIn
	if left == nil || *left >= diskHorizon {
		return Finding{}
	}
	evidence := fmt.Sprintf("It keeps growing, and the disk of %s reaches its limit in about %s. Every publisher is then blocked.", v.Node, span(left.Round(time.Minute)))
	if *left == 0 {
		weight, _ := v.Weight()
		evidence = fmt.Sprintf("The disk of %s has reached its limit, which blocks every publisher. This queue holds about %s.", v.Node, humanize.Bytes(uint64(weight.TotalBytes)))
	}
	return aboutDepth(v, Critical, "RabbitMQErrorQueueFillingDisk", "Error queue is filling the disk", evidence)
}

func queueUnbounded(v *errorqueue.Verdict) Finding {
	bound := v.Error.Bound
	if bound == "" || bound.Holds() {
		return Finding{}
	}
	severity, holds := Warning, "It holds "+Count(v.Depth.Messages, "message")
	if v.Depth.Messages == 0 {
		severity, holds = Info, "It is empty"
	}
	return aboutDepth(v, severity, "RabbitMQErrorQueueUnbounded", "Unbounded error queue", holds+", and "+bound.Describe()+".")
}

func queueFull(v *errorqueue.Verdict) Finding {
	if !v.Error.Full {
		return Finding{}
	}
	cost := "is turned away"
	if v.Limits.Overflow.Value == errorqueue.DropHead {
		cost = "pushes out the oldest"
	}
	return aboutDepth(v, Warning, "RabbitMQErrorQueueFull", "Full error queue",
		fmt.Sprintf("It is at its limit with %s, so each new one %s.", Count(v.Depth.Messages, "message"), cost))
}

func queueGrowing(v *errorqueue.Verdict) Finding {
	growth := v.Error.Growth * queueGrowthSpan.Seconds()
	if growth < queueGrowth {
		return Finding{}
	}
	return aboutDepth(v, Warning, "RabbitMQErrorQueueGrowing", "Growing error queue",
		fmt.Sprintf("It gains about %s every %s, and holds %s.", Count(int64(growth), "message"), span(queueGrowthSpan), humanize.Comma(v.Depth.Messages)))
}

func queueHeavy(v *errorqueue.Verdict) Finding {
	var evidence string
	switch w, _ := v.Weight(); {
	case w.HeaderBytes >= heavyHeaderBytes:
		evidence = fmt.Sprintf("Each message has about %s of headers on a body of %s. The broker's figures and byte limits count only the body.",
			Count(int64(w.HeaderBytes), "byte"), Count(int64(w.BrokerBytes), "byte"))
	case w.BrokerBytes >= heavyBodyBytes || w.HeadersCounted && w.BrokerBytes >= heavyHeaderBytes:
		evidence = "Each message weighs about " + Count(int64(w.BrokerBytes), "byte") + "."
	default:
		return Finding{}
	}
	return aboutDepth(v, Info, "RabbitMQErrorQueueHeavyMessages", "Heavy messages in an error queue", evidence)
}
