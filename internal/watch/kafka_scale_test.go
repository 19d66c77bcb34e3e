package watch_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/collectors"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/gather"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/serve/exposition"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

func TestKafkaTenThousandStallsAtOnce(t *testing.T) {
	t.Parallel()
	w := watchKafka(t, lab.ThreeBrokers)
	w.cfg.Overrides = allAlwaysOn
	w.must(w.StageEstate(&lab.Estate{Groups: 500, Topics: 100, Lag: 6}))
	w.settle()
	if got := len(w.series("kafka_partition_stalled")); got != 10_000 {
		t.Errorf("%d stalls", got)
	}
	if got := len(w.series("kafka_stall_info", "verified", "true")); got != 10_000 {
		t.Errorf("%d stalls were probed", got)
	}

	requests := w.CountRequests()
	w.poll()
	gather.Families(w.source.Latest())
	if all, fetches := requests.All.Load(), requests.Fetch.Load(); fetches > maxFetches || all-fetches > 50 {
		t.Errorf("%d requests in one poll and two scrapes, %d of them fetches", all, fetches)
	}
}

func TestKafkaSeriesCapSparesFindings(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.must(w.StageEstate(&lab.Estate{Groups: 10, Topics: 2}))
	w.consumer(w.StagePoison("z-billing", "orders"))
	w.settle()
	all := len(w.last)
	w.want(0, "source_series_dropped")

	for _, limit := range []int{100, 1} {
		capped := w.another()
		capped.cfg.MaxSeries = limit
		capped.settle()
		capped.wantStall("z-billing", 5, "blocked", "true")
		if limit == 100 && (len(capped.last) > limit || len(capped.series("kafka_topic_lag_records")) != 21) {
			t.Errorf("%d series, with %d topic lags", len(capped.last), len(capped.series("kafka_topic_lag_records")))
		}
		if dropped := capped.last.Sum("poisonwatch_source_series_dropped"); int(dropped) < all-len(capped.last) {
			t.Errorf("%v reported as dropped, of %d", dropped, all-len(capped.last))
		}
	}
}

func TestKafkaSeriesCapHoldsWhileNothingHasMoved(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.must(w.StageEstate(&lab.Estate{Groups: 10, Topics: 2, Lag: 6}))
	w.cfg.MaxSeries, w.cfg.StallAfter = 100, time.Hour
	w.poll()
	w.poll()
	if unmoved := len(w.series("never_seen_to_move")); unmoved == 0 || unmoved > 100 {
		t.Errorf("%d of 200 waiting partitions have the series, with a cap of 100", unmoved)
	}
}

// Metrics of more than one block are written by further walks, which must drop the same series as the first.
func TestKafkaScrapeOfManyBlocksIsWhatGatherGives(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.must(w.StageEstate(&lab.Estate{Groups: collectors.BlockSize + 1, Topics: 30, Lag: 6}))
	for _, limit := range []int{1_000_000, 20_000, 3000} {
		capped := w.another()
		capped.cfg.MaxSeries = limit
		capped.poll()
		capped.poll()
		sources := []watch.Latest{capped.source.Latest(), capped.source.Latest()}
		var got, want strings.Builder
		w.must(exposition.WriteText(&got, sources...))
		for _, family := range gather.Families(sources...) {
			_, err := expfmt.MetricFamilyToText(&want, family)
			w.must(err)
		}
		if got.String() != want.String() || strings.Count(got.String(), "\n") < 6000 {
			t.Errorf("with a cap of %d, the scrape has %d lines and Gather %d, or they differ", limit, strings.Count(got.String(), "\n"), strings.Count(want.String(), "\n"))
		}
	}
}

func TestKafkaSplitAmongExporters(t *testing.T) {
	t.Parallel()
	w := watchKafka(t, lab.ThreeBrokers)
	w.must(w.StageEstate(&lab.Estate{Groups: 20, Topics: 4, Lag: 2}))
	findings := func(filter pattern.Filter) (found []string) {
		part := w.another()
		part.cfg.Overrides, part.cfg.Groups = allAlwaysOn, filter
		part.settle()
		for _, f := range part.source.Report().Findings {
			found = append(found, fmt.Sprint(f.Alert, f.Group, f.Topic, *f.Partition, *f.Offset))
		}
		return found
	}
	even := pattern.Must("/.*[02468]/")
	first, second, whole := findings(pattern.Filter{Include: even}), findings(pattern.Filter{Exclude: even}), findings(pattern.Filter{})
	slices.Sort(whole)
	if joined := slices.Sorted(slices.Values(slices.Concat(first, second))); len(first) != 200 || !slices.Equal(joined, whole) {
		t.Errorf("parts of %d and %d findings differ from the whole of %d", len(first), len(second), len(whole))
	}
}

func TestKafkaFiltersApplyBeforeOffsetsAreRead(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.must(w.StageEstate(&lab.Estate{Groups: 2, Topics: 2}))
	w.cfg.Groups.Exclude, w.cfg.Topics.Exclude = pattern.Must("group-1"), pattern.Must("topic-1")
	asked := w.Fault(
		kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Group: "group-1", Observe: true, Count: -1},
		kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Topic: "topic-1", Observe: true, Count: -1},
	)
	w.poll()
	w.want(0, "kafka_topic_lag_records")
	if asked.Hits() != 0 {
		t.Errorf("%d requests for what is excluded", asked.Hits())
	}
}

func TestKafkaOddNamesNeverMerge(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.topic("orders", 1, lab.Integers(9)...)
	names := []string{`a"b`, "a\nb", `a\nb`, "a\xffb", "a\xfeb", "a\uFFFDb", "a\uFFFDFFb", "đơn-hàng"}
	for _, name := range names {
		w.must(w.Commit(name, "orders", 0, 1))
	}
	w.poll()
	distinct := map[string]bool{}
	for _, series := range w.series("kafka_lag_records") {
		distinct[string(series.Metric["consumergroup"])] = true
	}
	if len(distinct) != len(names) || !distinct["a\nb"] || !distinct["đơn-hàng"] {
		t.Errorf("got %q", slices.Sorted(maps.Keys(distinct)))
	}
}

var update = flag.Bool("update", false, "rewrite the golden scrape")

func TestKafkaGoldenScrape(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.cfg.Name = "main"
	w.consumer(w.StagePoison("billing", "orders"))
	w.topic("orders.DLT", 1)
	w.poll()
	w.must(w.DeadLetters("orders.DLT", "orders", "a.BadDate", 3))
	w.settle()
	w.pollUntil("kafka_stall_culprit_info")
	got := regexp.MustCompile(`(?m)^(\w+_(?:seconds|polls_total)\{.*\}) .*$`).ReplaceAll(w.text().Bytes(), []byte("$1 1"))
	got = regexp.MustCompile(`127.0.0.1:\d+`).ReplaceAll(got, []byte("127.0.0.1"))
	got = regexp.MustCompile(`(since|from) [\d: -]+ UTC`).ReplaceAll(got, []byte("$1 2000-01-01 00:00 UTC"))
	const golden = "testdata/kafka.prom"
	if *update {
		w.must(os.WriteFile(golden, got, 0o644))
	}
	want, err := os.ReadFile(golden)
	w.must(err)
	if string(got) != string(want) {
		t.Errorf("the scrape differs from %s; if that is meant, run with -update:\n%s", golden, got)
	}
	t.Run("promtool", func(t *testing.T) {
		lint := exec.Command(lab.Need(t, "promtool"), "check", "metrics")
		lint.Stdin = w.text()
		if out, err := lint.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, out)
		}
	})
}
