package rabbitmq_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// meter counts what passes between a client and the broker.
type meter struct {
	http.ResponseWriter
	bytes *atomic.Int64
}

func (m meter) Write(data []byte) (int, error) {
	m.bytes.Add(int64(len(data)))
	return m.ResponseWriter.Write(data)
}

// BenchmarkRabbitMQ5000Queues compares a poll with one plain /api/queues, on 4,000 work queues that feed 1,000 error queues.
// Run it with -benchtime=10x: the mean of ten polls includes two readings of the topology.
func BenchmarkRabbitMQ5000Queues(b *testing.B) {
	const errorQueues, feeders = 1000, 4
	broker := lab.NewRabbitMQ(b, lab.DefaultStatistics)
	v := broker.VHost(b, "estate")
	v.Exchange("failures", "direct", nil)
	for i := range errorQueues {
		name := fmt.Sprintf("service-%d.dead", i)
		v.Queue(name, nil)
		v.Bind("failures", name, name)
		for j := range feeders {
			v.Queue(fmt.Sprintf("service-%d.work-%d", i, j), args(dlx, "failures", dlk, name))
		}
	}
	b.Cleanup(broker.Stop) // quicker than deleting the queues

	var requests, bytes atomic.Int64
	var compressed atomic.Bool
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: broker.Address})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if requests.Add(1); !compressed.Load() {
			req.Header.Set("Accept-Encoding", "identity")
		}
		forward.ServeHTTP(meter{w, &bytes}, req)
	}))
	defer proxy.Close()
	w := &watcher{t: b, cfg: configFor(proxy.Listener.Addr().String(), "guest", "guest")}
	w.awaitRead()
	if found := len(w.metrics.Select("poisonwatch_rabbitmq_error_queue_source_info")); found != errorQueues*feeders {
		b.Fatalf("found %d feeders", found)
	}

	measure := func(name string, gzip bool, once func(b *testing.B)) {
		b.Run(name, func(b *testing.B) {
			compressed.Store(gzip)
			requests.Store(0)
			bytes.Store(0)
			for b.Loop() {
				b.StopTimer()
				time.Sleep(2 * time.Second) // the broker caches an answer for a multiple of the time that it took
				b.StartTimer()
				once(b)
			}
			b.ReportMetric(float64(requests.Load())/float64(b.N), "requests/op")
			b.ReportMetric(float64(bytes.Load())/float64(b.N), "wire-B/op")
		})
	}
	measure("plain", false, func(b *testing.B) {
		res, err := http.Get("http://guest:guest@" + proxy.Listener.Addr().String() + "/api/queues")
		must(b, err)
		defer res.Body.Close()
		_, err = io.Copy(io.Discard, res.Body)
		must(b, err)
	})
	poll := func(b *testing.B) {
		if w.source.Poll(b.Context()); !w.source.Report().Health.Complete() {
			b.Fatal(w.source.Report().Health.Problems)
		}
	}
	measure("poll-uncompressed", false, poll)
	measure("poll", true, poll)
}
