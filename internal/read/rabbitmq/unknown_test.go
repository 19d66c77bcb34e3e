package rabbitmq_test

import (
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

func (w *watcher) expectHealth(up, complete float64) {
	w.t.Helper()
	if w.value("source_up") != up || w.value("source_complete") != complete {
		w.fail("want source_up %v and source_complete %v", up, complete)
	}
}

func (w *watcher) expectUnknown(queue string) {
	w.t.Helper()
	for _, metric := range []string{"error_queue_messages", "error_queue_unbounded", "error_queue_bytes_per_message", "dead_letters_total"} {
		if w.has(metric, queue) {
			w.fail("%s of %s should be unknown", metric, queue)
		}
	}
}

func (s *stage) eval(erlang string) {
	s.t.Helper()
	if _, err := shared.broker.Shell(s.t.Context(), "rabbitmqctl eval '"+erlang+"'"); err != nil {
		s.t.Fatal(err)
	}
}

func TestJustDeclaredQueue(t *testing.T) {
	s := newStage(t)
	// The broker may have statistics by the first poll, so try until it has none.
	for attempt := "q"; !strings.Contains(s.log.String(), "just declared"); attempt += "q" {
		s.Queue(attempt+".dlq", args("queue-type", "quorum", "max-length", 5))
		s.poll()
		if s.get("error_queue_unbounded", attempt+".dlq") == 1 || len(attempt) > 50 {
			s.fail("a new queue was called unbounded, or none was ever unknown")
		}
	}
	s.expectHealth(1, 0)
	s.awaitRead()
	s.expectHealth(1, 1)
}

func TestStoppedQueue(t *testing.T) {
	s := newStage(t)
	s.queues("orders.dlq", "other.dlq")
	s.Publish("orders.dlq", 5, lab.Poison, nil)
	s.awaitValue(5, "error_queue_messages", "orders.dlq")
	s.eval(`{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"` + s.Name + `">>, queue, <<"orders.dlq">>)), gen_server:stop(amqqueue:get_pid(Q), shutdown, 60000).`)
	s.await("the queue to stop", func() bool { return strings.Contains(s.log.String(), "is not running") })
	s.expectUnknown("orders.dlq")
	s.expectHealth(1, 0)
	s.expect(0, "error_queue_messages", "other.dlq")
}

func TestHiddenVHost(t *testing.T) {
	s := newStage(t)
	hidden := broker(t).VHost(t, t.Name()+" too")
	hidden.Queue("orders.dlq", nil)
	hidden.Publish("orders.dlq", 2000, lab.Poison, nil)
	s.cfg.VHosts.Include = pattern.Must(t.Name() + "*")
	admin := &watcher{t: t, cfg: s.cfg}
	admin.cfg.HTTP = configFor("", "guest", "guest").HTTP
	admin.awaitValue(2000, "error_queue_messages", "orders.dlq")
	s.poll()
	s.expectHealth(1, 0)
	s.expectLog("no permission", "set_permissions -p '"+hidden.Name+"' "+s.user)

	hidden.Allow(s.user, "^$")
	s.awaitValue(2000, "error_queue_messages", "orders.dlq")
	s.expectHealth(1, 1)
	s.expect(0, "dead_letters_total", "orders.dlq")
}

func TestUsers(t *testing.T) {
	s := newStage(t)
	b := broker(t)
	const password = `p@ss:w/ord?#%25 "x"`
	for tag, want := range map[string]struct {
		up  float64
		log string
	}{
		"management": {1, "lacks the monitoring tag"},
		"":           {0, "set_user_tags"},
	} {
		b.User(t, "tagged-"+tag, password, tag)
		s.Allow("tagged-"+tag, "^$")
		w := &watcher{t: t, cfg: configFor(b.Address, "tagged-"+tag, password)}
		w.poll()
		w.expectHealth(want.up, want.up)
		w.expectLog(want.log)
	}

	b.User(t, "blind", password, "management")
	w := &watcher{t: t, cfg: configFor(b.Address, "blind", password)}
	w.poll()
	w.expectHealth(1, 0)
	w.expectLog("no permission on any virtual host")

	w = &watcher{t: t, cfg: configFor(b.Address, s.user, "hunter2")}
	w.poll()
	w.poll()
	w.expectHealth(0, 0)
	if log := w.log.String(); strings.Count(log, "wrong user name or password") != 1 || strings.Contains(log, "hunter2") {
		w.fail("want one line that names the cause and not the password")
	}
}

func TestRequestsOfAPoll(t *testing.T) {
	s := newStage(t)
	requests := make(chan string, 1000)
	s.proxy(func(rw http.ResponseWriter, req *http.Request, broker http.Handler) {
		// The list of queues has a rule, and a test, of its own.
		if !strings.HasSuffix(req.URL.Path, "/queues") && !req.URL.Query().Has("columns") {
			t.Errorf("%s asks for every column", req.URL)
		}
		requests <- req.URL.Path
		// Other tests' exchanges would change the total, which prompts a reading of the topology.
		req.URL.RawQuery = strings.Replace(req.URL.RawQuery, ",object_totals", "", 1)
		http.StripPrefix("/behind/proxy", broker).ServeHTTP(rw, req)
	})
	s.cfg.URL.Path = "/behind/proxy"
	s.ErrorQueue("work", "dead", nil)
	s.awaitRead()
	for len(requests) > 0 {
		<-requests
	}
	for range 10 {
		s.poll()
	}
	counts := map[string]int{}
	for total := len(requests); total > 0; total-- {
		counts[strings.TrimPrefix(<-requests, "/behind/proxy/api/")]++
	}
	want := map[string]int{"overview": 10, "queues": 10, "nodes": 10, "vhosts": 2, "exchanges": 2, "bindings": 2, "policies": 2}
	if !maps.Equal(counts, want) {
		t.Errorf("ten polls made %v, want %v", counts, want)
	}
}

// This test has a broker of its own, because it restarts it.
func TestRestartsAndStatisticsOff(t *testing.T) {
	t.Parallel()
	b := lab.NewRabbitMQ(t)
	v := b.VHost(t, "shop")
	w := &watcher{t: t, cfg: configFor(b.Address, "guest", "guest")}
	v.Queue("classic.dlq", nil)
	v.Queue("quorum.dlq", args("queue-type", "quorum"))
	queues := []string{"classic.dlq", "quorum.dlq"}
	w.awaitRead()
	for _, queue := range queues {
		v.Publish(queue, 100, lab.Poison, nil)
		w.awaitValue(100, "error_queue_messages", queue)
	}
	restart := func(conf ...string) {
		b.Stop()
		w.poll()
		w.expectHealth(0, 0)
		w.expectUnknown("classic.dlq")
		if err := b.Start(conf...); err != nil {
			t.Fatal(err)
		}
	}

	restart("management.rates_mode = none")
	for _, queue := range queues {
		w.awaitValue(100, "error_queue_messages", queue)
		v.Publish(queue, 10, lab.Poison, nil)
	}
	for _, queue := range queues {
		w.awaitArrivals(queue, 110)
		w.expect(1, "dead_letters_lower_bound", queue)
	}
	w.during(12*time.Second, "the restart adds no arrivals", func() bool {
		return w.get("dead_letters_total", "classic.dlq") == 110 && w.get("dead_letters_total", "quorum.dlq") == 110
	})
	w.expectHealth(1, 0)
	w.expectLog("connection refused", "management.rates_mode")

	restart(lab.NoStatistics)
	w.awaitValue(110, "error_queue_messages", "classic.dlq")
	withoutStatistics(t, b, w)
}
