package rabbitmq_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// shortLived lists one round's work queues, each with messages returned, and their error queues.
func shortLived(round, pairs, returned int) string {
	const rest = `"vhost":"/","type":"classic","effective_policy_definition":{},"messages":1,"message_bytes":8}`
	var queues []string
	for i := range pairs {
		name := fmt.Sprint("job-", round, "-", i)
		queues = append(queues, fmt.Sprintf(`{"name":"%[1]s.dlq",%[2]s,{"name":"%[1]s","message_stats":{"deliver_get":%[3]d,"redeliver":%[3]d},
			"arguments":{"x-dead-letter-exchange":"","x-dead-letter-routing-key":"%[1]s.dlq"},%[2]s`, name, rest, returned))
	}
	return "[" + strings.Join(queues, ",") + "]"
}

// A deleted error queue is remembered for minutes, so this takes a false clock and a stand-in for the broker.
// It is not parallel, because it looks at the whole process.
func TestChurnLeavesNothingBehind(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, before) })
	var list atomic.Value
	server := serveStandIn(t, map[string]http.HandlerFunc{
		"queues": func(w http.ResponseWriter, req *http.Request) { answer(200, list.Load().(string))(w, req) },
		"get":    answer(200, `[{"properties":{"headers":{"x-death":[{"reason":"rejected"}]}}}]`),
	})
	synctest.Test(t, func(t *testing.T) {
		w := &watcher{t: t, cfg: configFor(server.Listener.Addr().String(), "user", "hunter2")}
		w.cfg.SampleHeaders = true
		poll := func(queues string) {
			list.Store(queues)
			w.poll()
			server.CloseClientConnections() // an open connection would stop the false clock
			time.Sleep(3 * time.Minute)
		}
		poll("[]")
		quiet := len(w.metrics)

		const pairs, warmRounds, rounds = 40, 15, 20
		// churn returns the size of the heap once a round's queues are gone.
		churn := func(round int) int64 {
			poll(shortLived(round, pairs, 1))
			poll(shortLived(round, pairs, 2))
			if found := len(w.metrics.Select("poisonwatch_rabbitmq_dead_letters_total")); found != pairs {
				t.Fatalf("round %d has %d error queues", round, found)
			}
			poll("cut short")
			for range 6 { // a gauge that a rule reads rests at 0 for 12 minutes after its finding has ended
				poll("[]")
			}
			if poll("[]"); len(w.metrics) != quiet {
				w.fail("round %d left %d series, want %d", round, len(w.metrics), quiet)
			}
			w.log.Reset()
			return lab.LiveHeap()
		}
		var warm, last int64
		for round := range warmRounds + rounds {
			if last = churn(round); round < warmRounds {
				warm = last
			}
		}
		// Less than a queue's name and a pointer to its history would take.
		if perQueue := (last - warm) / (rounds * 2 * pairs); perQueue > 32 {
			t.Errorf("the heap grew by %d bytes for each queue that came and went", perQueue)
		}
	})
}
