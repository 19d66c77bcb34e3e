package watch_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

// runExporter makes a source that keeps its state in a folder, and closes it once use has returned.
func (w *kafkaWatch) runExporter(folder string, use func()) {
	w.Helper()
	w.cfg.Name = "main"
	source, err := watch.NewKafka(w.cfg, watch.Options{Logger: slog.New(slog.NewTextHandler(&w.logged, nil))})
	w.must(err)
	defer source.Close()
	w.source = source
	w.logged.Reset()
	source.Remember(folder)
	use()
}

// pagedOnce leaves a folder with the state of an exporter that has a page open.
func pagedOnce(t *testing.T) (w *kafkaWatch, folder string, page findings.Finding) {
	w, folder = watchKafka(t, kfake.ClusterID("first")), t.TempDir()
	w.consumer(w.StagePoison("billing", "orders"))
	w.runExporter(folder, func() {
		lab.Await(t, "a page with a culprit", func() bool {
			w.poll()
			found := w.source.Report().Findings
			if len(found) == 1 {
				page = found[0]
			}
			return page.Severity == findings.Critical && page.Culprit.IsStrong()
		})
	})
	return w, folder, page
}

func (w *kafkaWatch) wantPage(open float64) {
	w.Helper()
	if got := w.last.Sum("poisonwatch_finding_open", "finding", "KafkaPartitionStalled"); got != open {
		w.Errorf("%v pages are open, want %v\n%s", got, open, &w.logged)
	}
}

func stateFile(folder string) string { return filepath.Join(folder, "kafka-main.json.gz") }

func unpacked(t *testing.T, path string) string {
	t.Helper()
	packed, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func packed(text string) []byte {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return out.Bytes()
}

func TestTheNextExporterHasThePageAtItsFirstPoll(t *testing.T) {
	t.Parallel()
	w, folder, before := pagedOnce(t)
	if text := unpacked(t, stateFile(folder)); strings.Contains(text, string(lab.BadRecord)) {
		t.Errorf("the state holds a payload: %s", text)
	}
	w.must(os.WriteFile(stateFile(folder)+".tmp123", []byte("half written"), 0o600))
	w.runExporter(folder, func() {
		w.poll()
		w.wantPage(1)
		after := w.source.Report().Findings[0]
		if after.Since.UnixMilli() != before.Since.UnixMilli() || after.Advice != findings.Skip || after.Culprit.Offset != before.Culprit.Offset {
			t.Errorf("got %+v, after %+v", after, before)
		}
	})
	if files, _ := os.ReadDir(folder); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestAPageStandsThroughExportersThatCannotReachTheCluster(t *testing.T) {
	t.Parallel()
	w, folder, _ := pagedOnce(t)
	w.Down(0)
	for range 2 {
		w.runExporter(folder, func() {
			w.poll()
			w.want(0, "source_up")
			w.wantPage(1)
		})
	}
}

func TestAPageEndsIfItsGroupIsNowExcluded(t *testing.T) {
	t.Parallel()
	w, folder, _ := pagedOnce(t)
	w.cfg.Groups.Exclude = pattern.Must("billing")
	w.runExporter(folder, func() {
		w.poll()
		w.poll()
		w.wantPage(0)
		if ended := w.source.Report().Ended; len(ended) != 1 || !ended[0].EndUnseen {
			t.Errorf("nobody saw it end: %+v", ended)
		}
	})
}

func TestAStateThatCannotBeUsedIsLeftAside(t *testing.T) {
	t.Parallel()
	w, folder, _ := pagedOnce(t)
	good := unpacked(t, stateFile(folder))
	replaced := func(old, with string) []byte { return packed(regexp.MustCompile(old).ReplaceAllString(good, with)) }
	for _, c := range []struct {
		cause string
		file  []byte
	}{
		{"damaged", nil},
		{"damaged", []byte(good)},
		{"damaged", packed(good)[:100]},
		{"damaged", packed(good[:len(good)/2])},
		{"no state file", packed("{}")},
		{"a newer release", replaced(`^\{"version":1`, `{"version":2,"stalls":"of another type"`)},
		{"of another cluster", replaced(`"system":"kafka"`, `"system":"rabbitmq"`)},
		{"another cluster now has this name", replaced(`"first"`, `"second"`)},
		{"over a month old", replaced(`"saved_at":"\d+`, `"saved_at":"2001`)},
	} {
		w.must(os.WriteFile(stateFile(folder), c.file, 0o600))
		w.runExporter(folder, func() {
			w.poll()
			w.want(1, "source_up")
			w.wantPage(0)
		})
		aside, err := os.ReadFile(stateFile(folder) + ".unused")
		if err != nil || !bytes.Equal(aside, c.file) || !strings.Contains(w.logged.String(), c.cause) {
			t.Errorf("%s: the file was not kept (%v), or the log does not name the cause:\n%s", c.cause, err, &w.logged)
		}
	}
}
