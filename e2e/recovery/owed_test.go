package recovery

import (
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

// exporter watches the scenario's topics, and none of the groups in which replay keeps its progress pass its filter.
func (w kafkaWorld) exporter(mayFetch bool) *watch.Source {
	cfg := config.DefaultKafka(w.kafka.Addr())
	cfg.Probe, cfg.Groups.Include, cfg.Topics.Include = mayFetch, pattern.Must(w.group+"*"), pattern.Must(w.topic+"*")
	source, err := watch.NewKafka(cfg, watch.Options{Logger: slog.New(slog.DiscardHandler)})
	must(w.t, err)
	w.t.Cleanup(source.Close)
	return source
}

func isUnhandled(f findings.Finding) bool { return f.Alert == "KafkaDeadLettersUnhandled" }

// awaitOwed polls until so many are owed, with a ticket if there are any. It returns how the last ticket ended.
func (w kafkaWorld) awaitOwed(source *watch.Source, count int64) (ending string) {
	w.t.Helper()
	lab.Await(w.t, "the count of unhandled dead letters", func() bool {
		source.Poll(w.t.Context())
		owed := source.Latest().Result.Owed
		return len(owed) == 1 && !owed[0].Unknown && owed[0].Count == count && slices.ContainsFunc(source.Report().Findings, isUnhandled) == (count > 0)
	})
	for _, f := range source.Report().Ended {
		if isUnhandled(f) {
			ending = f.Ending
		}
	}
	return ending
}

// A flood of two days ago has left 480 dead letters, and a transaction has added one more and an aborted one.
func theTicketEndsByReplayOrDismissal(w kafkaWorld) {
	var letters []*kgo.Record
	for id := range 480 {
		class := []string{timeOut, badJSON}[id%2]
		headers := failedAt(connectHeaders, w.topic, id, connectHeaders+"exception.class.name", class)
		letters = append(letters, &kgo.Record{Partition: int32(id % partitions), Value: lab.Order(id), Headers: headers, Timestamp: time.Now().Add(-48 * time.Hour)})
	}
	w.deadLetter(letters...)
	for _, commit := range []bool{true, false} {
		end, err := w.kafka.Transact(w.dlt, 0, lab.Order(480))
		must(w.t, err)
		must(w.t, end(commit))
	}
	exporter, withoutFetches := w.exporter(true), w.exporter(false)
	w.awaitOwed(exporter, 481)
	w.awaitOwed(withoutFetches, 484)

	w.succeeds(w.replay(), "--execute", "--rate=5000", "--exception="+timeOut)
	w.awaitOwed(exporter, 241)
	w.awaitOwed(withoutFetches, 241)
	w.succeeds(w.replay(), "--execute", "--dismiss")
	for _, source := range []*watch.Source{exporter, withoutFetches} {
		equal(w.t, "the end", w.awaitOwed(source, 0), "The oldest were dismissed. None is owed now.")
	}
	w.succeeds(w.replay(), "--execute", "--undismiss", "--exception="+badJSON)
	w.awaitOwed(exporter, 240)
	w.succeeds(w.replay(), "--execute", "--rate=5000")
	equal(w.t, "the end", w.awaitOwed(exporter, 0), "The oldest were replayed. None is owed now.")
	accountFor(w.t, w.orders(w.topic), ids(0, 480), 0)
}
