package watch_test

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

func TestKafkaFailedSinkIsOneFindingThroughARestart(t *testing.T) {
	t.Parallel()
	w, folder := watchKafka(t), t.TempDir()
	w.topic("orders", 1, slices.Concat(lab.Orders(0, 43), [][]byte{lab.TruncatedOrder}, lab.Orders(43, 5))...)
	w.must(w.Commit("connect-search", "orders", 0, 40))
	w.topic("_etl", 5)
	w.must(w.ProduceRecords(
		lab.ConnectStatus("_etl", "status-connector-search", "RUNNING", ""), lab.ConnectStatus("_etl", "status-task-search-0", "FAILED", lab.ConverterTrace),
		lab.ConnectStatus("_etl", "status-topic-orders:connector-search", "", ""),
	))
	start := func() {
		source, err := watch.NewKafka(w.cfg, watch.Options{Logger: slog.New(slog.DiscardHandler)})
		w.must(err)
		source.Remember(folder)
		w.source = source
	}
	theFinding := func() findings.Finding {
		t.Helper()
		found := w.source.Report().Findings
		if len(found) != 1 || found[0].Alert != "KafkaConnectorFailed" || found[0].Advice != findings.Skip || found[0].Culprit.Offset != 43 {
			t.Fatalf("got %+v", found)
		}
		return found[0]
	}
	start()
	w.pollUntil("kafka_stall_info", "cause", "down") // which older rules page for
	first := theFinding()
	w.want(1, "finding_open", "finding", "KafkaConnectorFailed", "connector", "search", "consumergroup", "connect-search")
	if text := w.text().String(); !strings.Contains(text, "JsonEOFException, which blames a record") || strings.Contains(text, "end-of-input") {
		t.Errorf("want the class and not its message in:\n%s", text)
	}

	w.source.Close()
	start()
	defer w.source.Close()
	if w.poll(); !theFinding().Since.Equal(first.Since) {
		t.Errorf("the start moved from %v to %v", first.Since, theFinding().Since)
	}
}
