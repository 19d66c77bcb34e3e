package rabbitmq_test

import (
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

func TestWeight(t *testing.T) {
	s := newStage(t)
	s.cfg.SampleHeaders = true
	s.Allow(s.user, `^(fat|binary|rejected)\.dlq$`)
	s.queues("fat.dlq", "binary.dlq", "forbidden.dlq", "empty.dlq")
	s.Queue("quorum.dlq", args("queue-type", "quorum"))
	s.ErrorQueue("work", "rejected.dlq", nil)
	for _, queue := range []string{"fat.dlq", "forbidden.dlq", "quorum.dlq"} {
		s.Publish(queue, 200, lab.Poison, lab.StackTrace())
	}
	s.Publish("binary.dlq", 1, lab.Poison, lab.Table{"blob": []byte(strings.Repeat("\xff\x00", 500)), "attempt": int32(3), "last": true})
	s.Flood("work", 30)
	for _, queue := range []string{"fat.dlq", "forbidden.dlq", "quorum.dlq"} {
		s.awaitValue(200, "error_queue_messages", queue)
		s.awaitValue(8, "error_queue_bytes_per_message", queue, "part", "body")
	}
	s.await("the samples", func() bool {
		return s.has("error_queue_sampled_deaths", "rejected.dlq", "reason", "rejected") && s.has("error_queue_bytes_per_message", "binary.dlq", "part", "headers")
	})

	// On the wire a table has 4 bytes of length, and each entry a name with 1 byte of length, a type and a value.
	wire := 4
	for name, value := range lab.StackTrace() {
		wire += 1 + len(name) + 1 + 4 + len(value.(string))
	}
	s.expect(float64(wire), "error_queue_bytes_per_message", "fat.dlq", "part", "headers")
	s.expect(4+(6+4+1000)+(9+4)+(6+1), "error_queue_bytes_per_message", "binary.dlq", "part", "headers")
	s.expect(10, "error_queue_sampled_exceptions", "fat.dlq", "exception", "java.lang.IllegalStateException")
	if perMessage := s.get("error_queue_estimated_bytes", "fat.dlq") / 200; !(math.Abs(perMessage-float64(wire)) < 300) {
		s.fail("the estimate of %v bytes a message leaves out the headers", perMessage)
	}
	for _, queue := range []string{"quorum.dlq", "forbidden.dlq", "empty.dlq"} {
		if s.has("error_queue_bytes_per_message", queue, "part", "headers") {
			s.fail("%s was sampled", queue)
		}
	}
	if s.has("error_queue_bytes_per_message", "empty.dlq") || strings.Contains(s.text.String()+s.log.String(), "no such customer") {
		s.fail("an empty queue has a weight, or an exception's message was printed")
	}
	s.expectLog("no read permission", "forbidden.dlq")
}

func TestSamplingLeavesEveryMessageInPlace(t *testing.T) {
	s := newStage(t)
	s.cfg.SampleHeaders = true
	s.Allow(s.user, ".*")
	var classicPeeks, quorumPeeks atomic.Int64
	unlimited := "quorum.dlq"
	if atLeast4(t) {
		unlimited = "minus-one.dlq"
	}
	s.proxy(func(rw http.ResponseWriter, req *http.Request, broker http.Handler) {
		switch {
		case req.Method == http.MethodGet:
		case strings.HasSuffix(req.URL.Path, "/classic.dlq/get"):
			classicPeeks.Add(1)
		case strings.HasSuffix(req.URL.Path, "/"+unlimited+"/get"):
			quorumPeeks.Add(1)
		case !strings.HasSuffix(req.URL.Path, "/full.dlq/get"):
			t.Errorf("%s %s", req.Method, req.URL.Path)
		}
		broker.ServeHTTP(rw, req)
	})
	queues := map[string]lab.Table{
		"classic.dlq": nil, "full.dlq": args("max-length", 3), "expiring.dlq": args("expires", 3_600_000),
		"quorum.dlq": args("queue-type", "quorum"), "fragile.dlq": args("queue-type", "quorum", "delivery-limit", 1),
		"stream.dlq": args("queue-type", "stream"), "minus-one.dlq": args("queue-type", "quorum", "delivery-limit", -1),
	}
	for queue, arguments := range queues {
		s.Queue(queue, arguments)
		for _, body := range []string{"1", "2", "3"} {
			s.Publish(queue, 1, body, lab.StackTrace())
		}
	}
	for queue := range queues {
		s.await("the depth of "+queue, func() bool { return s.get("error_queue_messages", queue) >= 3 })
	}
	arrived := s.get("dead_letters_total", "classic.dlq")

	// One exporter samples once. A hundred new ones beside it sample a hundred times.
	for range 100 {
		restarted := &watcher{t: t, cfg: s.cfg}
		restarted.poll()
		restarted.source.Close()
	}
	peeks := classicPeeks.Load()
	for range 3 {
		s.poll()
	}
	if peeks < 50 || classicPeeks.Load() != peeks {
		t.Errorf("%d peeks by new exporters, then %d by the old one", peeks, classicPeeks.Load()-peeks)
	}
	s.expect(arrived, "dead_letters_total", "classic.dlq")
	if quorumPeeks.Load() < 50 || !s.has("error_queue_estimated_bytes", unlimited) || s.has("error_queue_estimated_bytes", "fragile.dlq") {
		s.fail("a quorum queue with no delivery limit was not weighed, or one with a limit has a weight")
	}

	for queue := range queues {
		var from lab.Table
		if queue == "stream.dlq" {
			from = args("stream-offset", "first")
		}
		if got := s.Bodies(queue, 3, from); strings.Join(got, "") != "123" {
			t.Errorf("%s holds %q", queue, got)
		}
	}
}

func TestQueueDeletedBeforeItsSample(t *testing.T) {
	s := newStage(t)
	s.cfg.SampleHeaders = true
	s.Allow(s.user, ".*")
	s.proxy(func(rw http.ResponseWriter, req *http.Request, forward http.Handler) {
		if req.Method == http.MethodPost {
			if err := shared.broker.API(http.MethodDelete, "queues/"+s.Name+"/brief.dlq", nil, nil); err != nil {
				t.Error(err)
			}
		}
		forward.ServeHTTP(rw, req)
	})
	s.queues("brief.dlq")
	s.Publish("brief.dlq", 1, lab.Poison, nil)
	s.awaitValue(1, "error_queue_messages", "brief.dlq")
	s.expectLog("the queue was deleted")
	if s.value("source_up") != 1 || s.has("error_queue_bytes_per_message", "brief.dlq", "part", "headers") {
		s.fail("a failed sample took the source down, or gave a weight")
	}
}
