package recovery

import (
	"log/slog"
	"os/exec"
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

// A sink on a distributed worker fails on its database, and then on a record. Each time, the finding's own commands get it going.
func failedConnectorsWaysOut(w kafkaWorld) {
	worker, err := lab.ConnectWorkerOf(w.kafka.Addr(), w.topic+"-etl")
	must(w.t, err)
	worker.Properties = map[string]string{"offset.flush.interval.ms": "500"}
	running, err := w.clients.Start(worker, lab.Behaviour{})
	must(w.t, err)
	w.t.Cleanup(func() { must(w.t, running.Stop()) })

	cfg := config.DefaultKafka(w.kafka.Addr())
	cfg.Topics.Include = pattern.Must(w.topic + "*")
	source, err := watch.NewKafka(cfg, watch.Options{Logger: slog.New(slog.DiscardHandler)})
	must(w.t, err)
	defer source.Close()
	await := func(advice findings.Advice) (found findings.Finding) {
		lab.Await(w.t, "a failed connector with the advice "+string(advice), func() bool {
			source.Poll(w.t.Context())
			all := source.Report().Findings
			i := slices.IndexFunc(all, func(f findings.Finding) bool { return f.Connector != "" && f.Advice == advice })
			if i >= 0 {
				found = all[i]
			}
			return i >= 0
		})
		return found
	}
	call := func(step findings.Step) {
		if out, err := exec.Command(step.Command[0], step.Command[1:]...).CombinedOutput(); err != nil {
			w.t.Fatalf("%q: %v\n%s", step.Command, err, out)
		}
	}

	w.group = "connect-search & index-2"
	w.produce(w.topic, 0, lab.Orders(1, 50)...)
	sink := w.run(lab.App{Framework: lab.ConnectSink, Worker: worker.Worker}, lab.Behaviour{TimeOut: true})
	failure := await(findings.Restart)
	equal(w.t, "the connector", failure.Connector, "search & index-2")
	equal(w.t, "the evidence", failure.Evidence,
		`Task 0 failed on worker "`+strings.TrimPrefix(worker.Worker, "http://")+`" with java.net.SocketTimeoutException, which blames a dependency.`)
	must(w.t, sink.Behave(lab.Behaviour{}))
	call(failure.WayOut[0])
	awaitHandled(w.t, sink, ids(1, 50))
	w.awaitCommit(50)

	w.produce(w.topic, 0, append([][]byte{lab.TruncatedOrder}, lab.Orders(51, 10)...)...)
	steps := await(findings.Skip).WayOut
	skip := steps[0].Command[1:]
	w.succeeds("", skip...).says("from 50 to 51", "dry run")
	call(steps[1])
	w.succeeds("", append(skip, "--execute")...).says("the commit is now 51")
	call(steps[3])
	awaitHandled(w.t, sink, ids(1, 60))
}
