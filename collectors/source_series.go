package collectors

import (
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

func collectSource(out *series, last *watch.Latest) {
	system := last.Report.System
	out.add(sourcePolls, float64(last.Polls), system)
	for _, kind := range snapshot.ProblemKinds {
		out.add(sourceErrors, float64(last.Errors[kind]), system, string(kind))
	}
	if last.Result == nil {
		return
	}
	health := last.Result.Health
	out.add(sourceUp, truth(health.Up), system)
	out.add(sourceComplete, truth(health.Complete() && !last.Stale), system)
	out.add(sourcePollDuration, last.Took.Seconds(), system)
	if !last.LastSuccess.IsZero() {
		out.add(sourceLastSuccess, timestamp(last.LastSuccess), system)
	}
	out.add(sourceInfo, 1, system, programOf(last.Report), phrase.ShellCommand(last.Report.Settings.Flags))
	if last.Stores {
		out.add(sourceStateSaved, truth(last.NotSaved == ""), system)
	}
	collectFindings(out, last.Report)
	if last.Stale {
		return // as in an outage: only the findings stand
	}
	out.room-- // for the series that follows
	if system == "kafka" {
		collectKafka(out, last.Result)
	} else {
		collectRabbitMQ(out, last.Result)
	}
	out.add(sourceSeriesDropped, float64(out.dropped), system)
}
