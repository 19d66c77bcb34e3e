package rabbitmq_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"
)

// serveStandIn answers as a small broker would, but where overrides has a handler.
// It is for answers that a real broker will not give on demand.
func serveStandIn(t *testing.T, overrides map[string]http.HandlerFunc) *httptest.Server {
	usual := map[string]string{
		"overview":  `{"rabbitmq_version":"4.3.0","rates_mode":"basic"}`,
		"vhosts":    `[{"name":"/"}]`,
		"exchanges": `[{"vhost":"/","name":"","type":"direct","arguments":[]}]`,
		"queues": `[{"vhost":"/","name":"orders.dlq","type":"quorum","state":"running","messages":10,"message_bytes":17000,
			"arguments":{"x-max-length-bytes":1000000,"x-dead-letter-exchange":"gone"},"effective_policy_definition":[]}]`,
		"bindings": `[]`, "policies": `[]`, "nodes": `[]`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if override := overrides[path.Base(req.URL.Path)]; override != nil {
			override(w, req)
			return
		}
		_, _ = io.WriteString(w, usual[path.Base(req.URL.Path)])
	}))
	t.Cleanup(server.Close)
	return server
}

// standIn polls such a server once.
func standIn(t *testing.T, overrides map[string]http.HandlerFunc) *watcher {
	t.Parallel()
	w := &watcher{t: t, cfg: configFor(serveStandIn(t, overrides).Listener.Addr().String(), "user", "hunter2")}
	w.poll()
	return w
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func endless(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Encoding", "gzip")
	out, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
	blanks := []byte(strings.Repeat(" ", 1<<20))
	for err := error(nil); err == nil; {
		_, err = out.Write(blanks)
	}
}

func TestAQuorumQueueThatLostItsMajorityIsUnreadThoughItIsCalledRunning(t *testing.T) {
	w := standIn(t, map[string]http.HandlerFunc{
		"queues": answer(200, `[{"vhost":"/","name":"orders.dlq","type":"quorum","state":"running","messages":10,"members":["a","b","c"]}]`),
		"nodes":  answer(200, `[{"name":"a","running":false},{"name":"b","running":false},{"name":"c","running":true}]`),
	})
	w.expectHealth(1, 0)
	if w.has("error_queue_messages", "orders.dlq") || !strings.Contains(w.log.String(), "bring back a or b") {
		w.fail("want no depth, and the stopped nodes named")
	}
}

func TestColumnsAreNamedOnlyForAnOldBrokerOrALongList(t *testing.T) {
	for overview, want := range map[string]bool{
		`{"rabbitmq_version":"4.2.5","object_totals":{"queues":20000}}`: false,
		`{"rabbitmq_version":"4.2.5","object_totals":{"queues":20001}}`: true,
		`{"rabbitmq_version":"3.12.0","object_totals":{"queues":5}}`:    true,
	} {
		t.Run(overview, func(t *testing.T) {
			named := make(chan bool, 1)
			standIn(t, map[string]http.HandlerFunc{"overview": answer(200, overview), "queues": func(w http.ResponseWriter, req *http.Request) {
				named <- req.URL.Query().Has("columns")
				answer(200, "[]")(w, req)
			}})
			if got := <-named; got != want {
				t.Errorf("columns named: %t", got)
			}
		})
	}
}

func TestBadAnswers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		path    string
		handler http.HandlerFunc
		log     string
	}{
		"login page":  {"overview", answer(200, "\n<!DOCTYPE html><title>Sign in</title>"), "an HTML page, not JSON"},
		"proxy error": {"queues", answer(502, "<h1>user:hunter2</h1>"), "HTTP 502"},
		"other JSON":  {"overview", answer(200, `{"status":"ok"}`), "not RabbitMQ's"},
		"LavinMQ":     {"overview", answer(200, `{"lavinmq_version":"2.4.0"}`), "LavinMQ, which is not supported"},
		"cut off":     {"queues", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "overloaded or restarting"},
		"other shape": {"queues", answer(200, `{"status":"ok"}`), "not RabbitMQ's"},
		"null":        {"queues", answer(200, `null`), "not RabbitMQ's"},
		"cut short":   {"queues", answer(200, `[{"name":`), "cut short"},
		"endless":     {"queues", endless, "over the limit of 128 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			w := standIn(t, map[string]http.HandlerFunc{c.path: c.handler})
			w.expectHealth(0, 0)
			w.expectLog(c.log, "fix=")
			if strings.Contains(w.text.String(), "poisonwatch_rabbitmq") || strings.Contains(w.log.String(), "hunter2") {
				w.fail("a value was exported, or the answer was repeated")
			}
		})
	}
}

func TestABrokerThatHangsIsDown(t *testing.T) {
	t.Parallel()
	server := serveStandIn(t, map[string]http.HandlerFunc{"overview": func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() }})
	w := &watcher{t: t, cfg: configFor(server.Listener.Addr().String(), "user", "hunter2")}
	w.cfg.Timeout = time.Second
	w.poll()
	w.expectHealth(0, 0)
	if w.expectLog("no answer in time", "fix="); strings.Contains(w.text.String(), "poisonwatch_rabbitmq") || strings.Contains(w.log.String(), "hunter2") {
		w.fail("a value was exported, or the password logged")
	}
}

func TestBrokerThatCountsHeaders(t *testing.T) {
	w := standIn(t, nil)
	w.expect(1700, "error_queue_bytes_per_message", "orders.dlq")
	w.expect(1700, "error_queue_bytes_per_message", "orders.dlq", "part", "all")
	w.expect(0, "error_queue_unbounded", "orders.dlq")
	w.expect(1, "dead_letter_loss_risk", "orders.dlq", "reason", "missing_exchange")
}

func TestNullIsNoEmptyList(t *testing.T) {
	t.Parallel()
	for _, list := range []string{"bindings", "exchanges", "vhosts"} {
		t.Run(list, func(t *testing.T) {
			w := standIn(t, map[string]http.HandlerFunc{list: answer(200, "null")})
			if w.expectHealth(1, 0); w.has("dead_letter_loss_risk", "orders.dlq") {
				w.fail("a list that was not read made a loss risk")
			}
		})
	}
}

func TestNewLeaderWithoutFiguresIsNotEmpty(t *testing.T) {
	w := standIn(t, map[string]http.HandlerFunc{
		"queues": answer(200, `[{"vhost":"/","name":"orders.dlq","type":"quorum","state":"running","messages":0}]`),
	})
	w.expectUnknown("orders.dlq")
	w.expectHealth(1, 0)
}

func TestOldLeadersDepthIsNotAdded(t *testing.T) {
	w := standIn(t, map[string]http.HandlerFunc{
		"queues": answer(200, `[{"vhost":"/","name":"orders.dlq","type":"quorum","messages":6000,"messages_persistent":3000,"consumers":0}]`),
	})
	w.expect(3000, "error_queue_messages", "orders.dlq")
}

func TestUnreadTopology(t *testing.T) {
	w := standIn(t, map[string]http.HandlerFunc{"bindings": answer(500, "")})
	w.expectHealth(1, 0)
	w.expect(10, "error_queue_messages", "orders.dlq")
	if w.has("dead_letter_loss_risk", "orders.dlq") {
		w.fail("an exchange that was not read was called missing")
	}
}

func TestSeriesCapKeepsFindings(t *testing.T) {
	const rest = `"vhost":"/","type":"classic","effective_policy_definition":{},"message_bytes":8}`
	w := standIn(t, map[string]http.HandlerFunc{
		"queues": answer(200, `[{"name":"idle.dlq","messages":0,`+rest+`,{"name":"filling.dlq","messages":1,`+rest+`]`),
	})
	uncapped := len(w.metrics)
	w.source, w.cfg.MaxSeries = nil, 1
	w.poll()
	w.expect(1, "error_queue_unbounded", "filling.dlq")
	if w.has("error_queue_messages", "idle.dlq") || w.value("source_series_dropped") != float64(uncapped-len(w.metrics)) {
		w.fail("the cap kept an idle queue, or miscounted what it dropped")
	}
}
