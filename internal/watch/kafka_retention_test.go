package watch_test

import (
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

const unhandled = "KafkaDeadLettersUnhandled"

// restartIn replaces the source with one that goes on from its state, and whose windows are those of a very short poll interval.
func (w *kafkaWatch) restartIn(folder string) {
	w.Helper()
	if w.source != nil {
		w.source.Close()
	}
	source, err := watch.NewKafka(w.cfg, watch.Options{Logger: slog.New(slog.NewTextHandler(&w.logged, nil))})
	w.must(err)
	source.Tune(config.Config{PollInterval: 50 * time.Millisecond})
	source.Remember(folder)
	w.source = source
}

func (w *kafkaWatch) startStoring() (folder string) {
	folder = w.TempDir()
	w.restartIn(folder)
	w.Cleanup(func() { w.source.Close() })
	return folder
}

// wantLossTold wants the words in the ticket's last notification, and in its end.
func (w *kafkaWatch) wantLossTold(words string) {
	w.Helper()
	w.source.Tune(config.Config{})
	w.pollFor(0, "kafka_dead_letters_unhandled")
	if notices := w.source.Report().Notices; !slices.ContainsFunc(notices, func(n findings.Notice) bool { return strings.Contains(n.What, words) }) {
		w.Errorf("no notice says %q: %+v", words, notices)
	}
	w.source.Tune(config.Config{PollInterval: time.Millisecond})
	if ending := w.awaitEnding(unhandled); !strings.Contains(ending, words) {
		w.Errorf("it ends with %q, want %q", ending, words)
	}
}

func TestKafkaDeadlines(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	const hour = "3600000"
	written := map[string]float64{}
	for name, c := range map[string]struct {
		policy, retention string
		ages              []time.Duration
	}{
		"urgent":    {"delete", hour, []time.Duration{55 * time.Minute, 50 * time.Minute, time.Minute}},
		"both":      {"compact,delete", hour, []time.Duration{55 * time.Minute, 50 * time.Minute, time.Minute}},
		"early":     {"delete", hour, []time.Duration{55 * time.Minute, 40 * time.Minute, time.Minute}},
		"stray":     {"delete", hour, []time.Duration{time.Minute, 59 * time.Minute, time.Minute}},
		"compacted": {"compact", hour, []time.Duration{55 * time.Minute, 50 * time.Minute, time.Minute}},
		"kept":      {"delete", "-1", []time.Duration{55 * time.Minute, 50 * time.Minute, time.Minute}},
		"never":     {"delete", "9223372036854775807", []time.Duration{55 * time.Minute, 50 * time.Minute, time.Minute}},
		"idle":      {"delete", "108000000", []time.Duration{29 * time.Hour, 28 * time.Hour, time.Minute}},
	} {
		w.must(w.CreateTopic(name, 1, map[string]string{"cleanup.policy": c.policy, "retention.ms": c.retention}))
		w.produceAged(name, c.ages[0])
		written[name] = w.produceAged(name, c.ages[1:]...)
		w.must(w.Commit(name, name, 0, 1))
	}
	w.must(w.Commit("caught-up", "urgent", 0, 3))
	folder := w.startStoring()
	for range 2 {
		for range 6 {
			w.poll()
			var groups []string
			for _, f := range w.source.Report().Findings {
				if f.Alert == expiring {
					groups = append(groups, f.Group)
				}
			}
			if slices.Sort(groups); !slices.Equal(groups, []string{"both", "urgent"}) {
				t.Fatalf("tickets for %q", groups)
			}
		}
		for name, seconds := range map[string]float64{"urgent": 3600, "both": 3600, "early": 3600, "idle": 108_000} {
			w.want(written[name]+seconds, deadlineMetric, "consumergroup", name)
		}
		for _, name := range []string{"compacted", "kept", "never", "caught-up"} {
			w.wantAbsent(deadlineMetric, "consumergroup", name)
		}
		w.restartIn(folder)
	}
}

func TestAStallsPageGivesItsDeadline(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.consumer(w.StagePoison("billing", "orders"))
	w.awaitOpen("KafkaPartitionStalled")
	deadline := time.Unix(int64(w.series(deadlineMetric)[0].Value), 0)
	if left := time.Until(deadline); left > 7*24*time.Hour || left < 167*time.Hour {
		t.Errorf("%v are left of the default week", left)
	}
	if what, want := w.source.Report().Notices[0].What, "retention.ms may delete the first waiting record from "+deadline.UTC().Format("2006-01-02 15:04"); !strings.Contains(what, want) {
		t.Errorf("the page lacks %q: %s", want, what)
	}
}

func TestDeadLettersAreOwedUntilAGroupHasReadThem(t *testing.T) {
	t.Parallel()
	for name, canRead := range map[string]bool{"with Read": true, "without Read": false} {
		t.Run(name, func(t *testing.T) {
			w := watchKafka(t)
			w.topic("orders.DLT", 2)
			if !canRead {
				w.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed, Count: -1})
			}
			oldest := w.produceAged("orders.DLT", 25*time.Hour, 25*time.Hour, time.Hour, time.Hour)
			w.must(w.Produce("orders.DLT", 1, lab.Integers(700)...))
			folder := w.startStoring()
			since := w.awaitOpen(unhandled).Since
			w.want(704, "kafka_dead_letters_unhandled")
			w.want(oldest, "kafka_dead_letters_oldest_timestamp_seconds")
			w.want(oldest+7*86400, "kafka_dead_letters_deadline_timestamp_seconds")

			report := w.source.Report()
			if entry := report.Watched()[0]; *entry.DeadLettersOwed != 704 || entry.Deadline.Unix() != int64(oldest)+7*86400 {
				t.Errorf("/watched has %+v", entry)
			}

			w.restartIn(folder)
			if w.poll(); w.finding(unhandled) == nil || !w.finding(unhandled).Since.Equal(since) {
				t.Errorf("after a restart: %+v", w.finding(unhandled))
			}
			w.must(w.Commit("repair", "orders.DLT", 0, 2))
			if ending := w.awaitEnding(unhandled); !strings.HasPrefix(ending, "A consumer group read past the oldest. That leaves 702 dead letters unhandled") {
				t.Error(ending)
			}
			// What a group has passed stays handled, though its commit goes.
			w.must(w.Commit("repair", "orders.DLT", 0, 0))
			w.restartIn(folder)
			w.poll()
			w.want(702, "kafka_dead_letters_unhandled")
		})
	}
}

func TestPurgedDeadLettersAreTold(t *testing.T) {
	t.Parallel()
	for name, purge := range map[string]func(w *kafkaWatch) error{
		"records deleted": func(w *kafkaWatch) error { return w.DeleteRecords("orders.DLT", 0, 9) },
		"topic made anew": func(w *kafkaWatch) error { return w.Recreate("orders.DLT", 1) },
	} {
		t.Run(name, func(t *testing.T) {
			w := watchKafka(t)
			w.topic("orders.DLT", 1)
			w.produceAged("orders.DLT", 25*time.Hour, 25*time.Hour)
			w.transact("orders.DLT", true, lab.Integers(3)...)
			w.transact("orders.DLT", false, lab.Integers(2)...)
			w.awaitOpen(unhandled)
			w.want(5, "kafka_dead_letters_unhandled")
			w.must(purge(w))
			w.wantLossTold("deleted 5 dead letters unhandled")
		})
	}
}

// Connect and Streams give a dead letter the timestamp of its source.
func TestDeadLettersThatAreOldOnArrival(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.topic("kept.DLT", 1)
	w.must(w.CreateTopic("brief.DLT", 1, map[string]string{"retention.ms": "180000000"})) // 50 hours
	folder := w.startStoring()
	w.poll()
	w.topic("new.DLT", 1)
	written := w.produceAged("kept.DLT", 48*time.Hour)
	w.produceAged("new.DLT", 48*time.Hour)
	w.produceAged("brief.DLT", 48*time.Hour)
	since := w.awaitOpen(unhandled).Since
	for range 2 {
		for range 6 {
			w.poll()
			report := w.source.Report()
			open := slices.DeleteFunc(slices.Concat(report.Findings, report.LastSeen), func(f findings.Finding) bool { return f.Alert != unhandled })
			if len(open) != 1 || open[0].Topic != "brief.DLT" || !open[0].Since.Equal(since) {
				t.Fatalf("%+v", open)
			}
		}
		w.want(1, "kafka_dead_letters_unhandled", "topic", "new.DLT")
		w.want(written+7*86400, "kafka_dead_letters_deadline_timestamp_seconds", "topic", "kept.DLT")
		w.restartIn(folder)
	}
}

func TestOwedDeadLettersDoNotUndoTheGroupFilter(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.cfg.Groups.Include = pattern.Must("billing")
	w.must(w.StageEstate(&lab.Estate{Groups: 100, Topics: 2, Lag: 6}))
	w.topic("orders.DLT", 1)
	w.produceAged("orders.DLT", time.Hour, time.Hour, time.Hour)
	w.must(w.Commit("repair", "orders.DLT", 0, 1))
	w.poll()
	w.want(2, "kafka_dead_letters_unhandled")

	w.must(w.Commit("repair", "orders.DLT", 0, 2))
	var asked atomic.Int64
	w.ControlKey(kmsg.OffsetFetch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if fetch, ok := req.(*kmsg.OffsetFetchRequest); ok {
			asked.Add(int64(len(fetch.Groups)))
		}
		return nil, nil, false
	})
	w.poll()
	if w.want(1, "kafka_dead_letters_unhandled"); asked.Load() != 1 {
		t.Errorf("the second poll asked for the commits of %d groups", asked.Load())
	}
}

func TestAnyReaderOfDeadLettersCountsButAConsole(t *testing.T) {
	t.Parallel()
	for name, filter := range map[string]func(*config.Kafka){
		"another group is included": func(c *config.Kafka) { c.Groups.Include = pattern.Must("billing") },
		"it is excluded":            func(c *config.Kafka) { c.Groups.Exclude = pattern.Must("repair") },
		"only the source is":        func(c *config.Kafka) { c.Topics.Include = pattern.Must("orders") },
	} {
		t.Run(name, func(t *testing.T) {
			w := watchKafka(t)
			filter(&w.cfg)
			w.topic("orders", 1)
			w.topic("orders.DLT", 1)
			w.produceAged("orders.DLT", 25*time.Hour, 25*time.Hour, 25*time.Hour)
			w.must(w.Commit("console-consumer-1", "orders.DLT", 0, 3))
			w.must(w.Commit("repair", "orders.DLT", 0, 1))
			w.startStoring()
			w.poll()
			w.want(2, "kafka_dead_letters_unhandled")
			w.must(w.Commit("repair", "orders.DLT", 0, 3))
			if ending := w.awaitEnding(unhandled); !strings.HasPrefix(ending, "A consumer group read past the oldest. None is owed") {
				t.Error(ending)
			}
		})
	}
}
