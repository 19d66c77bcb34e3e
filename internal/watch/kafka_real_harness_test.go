package watch_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/read/kafka"
)

// runBeside starts a subtest that mostly waits. Unlike t.Parallel, it does not queue for one of the machine's cores.
func runBeside(t *testing.T, running *sync.WaitGroup, name string, test func(*testing.T)) {
	running.Go(func() { t.Run(name, test) })
}

// watchApache watches the groups and topics of a real cluster whose names start with a prefix.
func watchApache(t *testing.T, apache *lab.ApacheKafka, prefix string) *kafkaWatch {
	cfg := config.DefaultKafka(apache.Addrs()...)
	cfg.StallAfter, cfg.Groups.Include, cfg.Topics.Include = shortStall, pattern.Must(prefix+"*"), pattern.Must(prefix+"*")
	return &kafkaWatch{T: t, Kafka: &lab.Kafka{Stage: apache.Stage}, cfg: cfg}
}

func (w *kafkaWatch) create(partitions int32, topics ...string) {
	w.Helper()
	for _, topic := range topics {
		w.must(w.Stage.CreateTopic(topic, partitions, nil))
	}
}

// pollFor polls until one series has a value.
func (w *kafkaWatch) pollFor(value float64, name string, labels ...string) {
	w.Helper()
	lab.Await(w, fmt.Sprintf("%s%q to be %v", name, labels, value), func() bool {
		w.poll()
		got := w.series(name, labels...)
		return len(got) == 1 && float64(got[0].Value) == value
	})
}

func (w *kafkaWatch) wantAbout(seconds float64, name string, labels ...string) {
	w.Helper()
	if got := w.series(name, labels...); len(got) != 1 || float64(got[0].Value) < 0.7*seconds || float64(got[0].Value) > 1.3*seconds {
		w.Errorf("%s%q is %v, want %v within 30%%\n%s", name, labels, got, seconds, &w.logged)
	}
}

func (w *kafkaWatch) client(options ...kgo.Opt) *kgo.Client {
	w.Helper()
	client, err := kgo.NewClient(slices.Concat(w.ClientOptions, []kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner())}, options)...)
	w.must(err)
	w.Cleanup(client.Close)
	return client
}

func (w *kafkaWatch) reader() *kafka.Reader {
	w.Helper()
	reader, err := kafka.NewReader(w.cfg)
	w.must(err)
	w.Cleanup(reader.Close)
	return reader
}
