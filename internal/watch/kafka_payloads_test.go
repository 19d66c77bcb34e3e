package watch_test

import (
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

const payloadChanged = "KafkaPayloadChanged"

func renamedOrders(n int) (orders [][]byte) {
	for _, order := range lab.Orders(0, n) {
		orders = append(orders, []byte(strings.Replace(string(order), "amount", "total", 1)))
	}
	return orders
}

// start replaces the source with one that has these options, and keeps its state in a folder.
func (w *kafkaWatch) start(folder string, options watch.Options) {
	options.Logger = slog.New(slog.NewTextHandler(&w.logged, nil))
	source, err := watch.NewKafka(w.cfg, options)
	w.must(err)
	source.Remember(folder)
	w.source = source
}

// awaitFinding polls until a finding has all of these words in its evidence.
func (w *kafkaWatch) awaitFinding(alert string, severity findings.Severity, words ...string) (found findings.Finding) {
	w.Helper()
	lab.Await(w.T, fmt.Sprint(alert, words), func() bool {
		w.poll()
		return slices.ContainsFunc(w.source.Report().Findings, func(f findings.Finding) bool {
			found = f
			return f.Alert == alert && f.Severity == severity && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(f.Evidence, word) })
		})
	})
	return found
}

func TestKafkaPayloadChangedThroughARestart(t *testing.T) {
	t.Parallel()
	w, folder := watchKafka(t), t.TempDir()
	w.cfg.PayloadTopics.Exclude = pattern.Must("free-*")
	for _, topic := range []string{"orders", "free-form", "unread"} {
		w.topic(topic, 1, append(lab.Orders(0, 400), renamedOrders(400)...)...)
	}
	w.must(w.Commit("billing", "orders", 0, 800))
	w.must(w.Commit("billing", "free-form", 0, 800))
	w.start(folder, watch.Options{})
	before := w.awaitFinding(payloadChanged, findings.Warning, `field "amount" was renamed`, "from offset 400 on, written since", "100% of the new", `committed past them: "billing"`)
	w.source.Close()

	file, err := os.Open(filepath.Join(folder, "kafka-"+url.QueryEscape(w.cfg.Name)+".json.gz"))
	w.must(err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	w.must(err)
	if state, _ := io.ReadAll(unpacked); !strings.Contains(string(state), `{"path":"amount","type":"a number"}`) || strings.Contains(string(state), "EUR") {
		t.Errorf("the state is %s", state)
	}

	w.must(w.Produce("orders", 0, renamedOrders(2000)...))
	w.must(w.Commit("billing", "orders", 0, 2800))
	w.start(folder, watch.Options{})
	defer w.source.Close()
	for range 10 {
		w.poll()
		if found := w.source.Report().Findings; len(found) != 1 || found[0].Gist != before.Gist || !found[0].Since.Equal(before.Since) {
			t.Fatalf("got %+v, want %+v", found, before)
		}
	}
	w.want(1, "finding_open", "finding", payloadChanged)

	w.must(w.Produce("orders", 0, lab.Orders(0, 50)...))
	w.must(w.Commit("billing", "orders", 0, 2850))
	lab.Await(t, "the ticket's end", func() bool {
		w.poll()
		return len(w.source.Report().Findings) == 0
	})
	w.want(0, "finding_open", "finding", payloadChanged)
}

func TestKafkaSamplingCanBeSwitchedOff(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.topic("orders", 1, append(lab.Orders(0, 400), renamedOrders(400)...)...)
	w.must(w.Commit("billing", "orders", 0, 800))
	unsampled, unprobed := w.another(), w.another()
	unsampled.cfg.SamplePayloads, unprobed.cfg.Probe = false, false
	for range 10 {
		unsampled.poll()
		unprobed.poll()
		w.awaitFinding(payloadChanged, findings.Warning)
	}
	unsampled.wantAbsent("finding_open")
	unprobed.wantAbsent("finding_open")
}

func TestKafkaAPageSpeaksForAChangedPayload(t *testing.T) {
	t.Parallel()
	for page, fail := range map[string]func(*kafkaWatch){
		"KafkaPartitionStalled": func(w *kafkaWatch) { w.must(w.Commit("billing", "orders", 0, 400)) },
		"KafkaDeadLetterFlood": func(w *kafkaWatch) {
			w.must(w.Commit("billing", "orders", 0, 800))
			w.must(w.DeadLetters("orders.DLT", "orders", "java.lang.NullPointerException", 1000))
		},
	} {
		w := watchKafka(t)
		w.cfg.Overrides[0].AlwaysOn = new(true)
		w.topic("orders", 1, lab.Orders(0, 400)...)
		w.topic("orders.DLT", 1)
		w.must(w.Commit("billing", "orders", 0, 400))
		w.poll()
		w.must(w.Produce("orders", 0, renamedOrders(400)...))
		fail(w)
		w.awaitFinding(page, findings.Critical, `field "amount" was renamed`, "offset 400 on", "100% of the new")
		if f := w.awaitFinding(payloadChanged, findings.Warning); f.PartOf == "" {
			t.Errorf("%s: the change has an alert of its own", page)
		}
		if w.poll(); !strings.Contains(string(w.series("finding_info", "finding", page)[0].Metric["what"]), "was renamed") {
			t.Errorf("%s: the page is %v", page, w.series("finding_info"))
		}

		w.must(w.Commit("billing", "orders", 0, 800)) // the consumer has been mended
		w.settle()
		w.wantAbsent("finding_open", "finding", payloadChanged)
	}
}

func TestKafkaSchemasThatBreakAndSubjectsThatAllowIt(t *testing.T) {
	t.Parallel()
	registry := srfake.New(srfake.WithGlobalCompat(sr.CompatNone))
	defer registry.Close()
	const id, note = `{"name": "id", "type": "int"}`, `{"name": "note", "type": "string", "default": ""}`
	w, schemas := watchKafka(t), 0
	register := func(subject string, version int, fields, body string) [][]byte {
		schemas++
		registry.SeedSchema(subject, version, schemas, sr.Schema{Schema: fmt.Sprintf(`{"type": "record", "name": "Order", "doc": %q, "fields": [%s]}`, subject, fields)})
		return slices.Repeat([][]byte{append(binary.BigEndian.AppendUint32([]byte{0}, uint32(schemas)), body...)}, 400)
	}
	w.topic("broken", 1, append(register("broken-value", 1, id, "\x02"), register("broken-value", 2, note, "\x02a")...)...)
	w.topic("added", 1, append(register("added-value", 1, id, "\x02"), register("added-value", 2, id+","+note, "\x02\x02a")...)...)
	w.topic("unread", 1, register("unread-value", 1, id, "\x02")...)
	w.must(w.Commit("billing", "broken", 0, 800))
	w.must(w.Commit("billing", "added", 0, 800))
	address, _ := url.Parse(registry.URL())
	client, err := sr.NewClient(sr.URLs(registry.URL()))
	w.must(err)
	w.must(client.SetCompatibility(t.Context(), sr.SetCompatibility{Level: sr.CompatBackward}, "added-value")[0].Err)

	w.start(t.TempDir(), watch.Options{Audit: true, SchemaRegistry: config.Endpoint{URL: address}})
	defer w.source.Close()
	w.awaitFinding(payloadChanged, findings.Warning, "a reader of the earlier schema cannot read it", `NONE for "broken-value"`)
	w.awaitFinding(payloadChanged, findings.Info, `Subject "broken-value" has the compatibility NONE`)
	if found := w.source.Report().Findings; len(found) != 2 {
		t.Errorf("got %+v", found)
	}
}
