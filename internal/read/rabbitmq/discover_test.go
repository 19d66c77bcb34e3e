package rabbitmq_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// errorQueues returns each error queue with its feeders.
func (w *watcher) errorQueues() map[string]string {
	found := map[string]string{}
	for _, info := range w.metrics.Select("poisonwatch_rabbitmq_error_queue_info") {
		queue := string(info.Metric["queue"])
		var feeders []string
		for _, source := range w.metrics.Select("poisonwatch_rabbitmq_error_queue_source_info", "queue", queue) {
			feeders = append(feeders, string(source.Metric["source_queue"]))
		}
		slices.Sort(feeders)
		found[queue] = strings.Join(feeders, " ")
	}
	return found
}

func (s *stage) queues(names ...string) {
	for _, name := range names {
		s.Queue(name, nil)
	}
}

func TestDiscovery(t *testing.T) {
	s := newStage(t)
	s.cfg.ErrorQueues = pattern.Amendment{Include: pattern.Must("hand-*"), Exclude: pattern.Must("ignored.*")}
	s.queues("attic", "cellar", "shed", "loft", "vault", "unrelated", "by-policy", "hand-picked", "ignored.dlq",
		"invoices", "invoices_error", "error", "error-logs", "deadline-reminders")

	s.ErrorQueue("by-argument", "graveyard", nil)

	s.Exchange("topics", "topic", nil)
	s.Bind("topics", "dead.*", "attic")
	s.Bind("topics", "alive.*", "unrelated")
	s.Policy("dlx", "^by-policy$", lab.Table{dlx: "topics", dlk: "dead.x"})

	s.Exchange("outer", "direct", nil)
	s.Exchange("inner", "fanout", nil)
	s.BindExchange("outer", "k", "inner")
	s.Bind("inner", "", "cellar")
	s.Queue("by-exchange", args(dlx, "outer", dlk, "k"))

	for queue, arguments := range map[string]lab.Table{"shed": {"alternate-exchange": "shed.rest"}, "loft": nil} {
		s.Exchange(queue+".rest", "fanout", nil)
		s.Bind(queue+".rest", "", queue)
		s.Exchange(queue+".x", "direct", arguments)
		s.Queue("to-"+queue, args(dlx, queue+".x", dlk, "unbound"))
	}
	s.Policy("alternate", `^loft\.x$`, lab.Table{"alternate-exchange": "loft.rest"})

	s.Queue("retained", args("message-ttl", 86_400_000, dlx, "", dlk, "vault"))
	s.Queue("chained", args(dlx, "", dlk, "retained"))

	s.Queue("cycled", args(dlx, "", dlk, "lobby"))
	s.Queue("lobby", args("message-ttl", 30_000, dlx, "", dlk, "cycled"))

	want := map[string]string{
		"graveyard": "by-argument", "attic": "by-policy", "cellar": "by-exchange", "shed": "to-shed", "loft": "to-loft",
		"retained": "chained", "vault": "retained", "invoices_error": "invoices", "error": "", "hand-picked": "",
	}
	s.awaitRead()
	s.await("exactly the error queues", func() bool { return maps.Equal(s.errorQueues(), want) })
	s.expect(1, "error_queue_info", "graveyard", "found_by", "topology", "type", "classic")
	s.expect(1, "error_queue_info", "error", "found_by", "name")
	s.expect(1, "error_queue_info", "hand-picked", "found_by", "config")

	s.Bind("inner", "", "unrelated")
	for range 5 {
		s.poll()
	}
	s.expect(1, "error_queue_source_info", "unrelated", "source_queue", "by-exchange")

	s.Delete("graveyard")
	s.poll()
	if strings.Contains(s.text.String(), "graveyard") {
		s.fail("a deleted queue still has series")
	}
}

func TestOddNames(t *testing.T) {
	s := newStage(t)
	s.cfg.SampleHeaders = true
	s.Allow(s.user, ".*")
	names := []string{`a "quoted" \ name`, "50% of a/b?c#d+e", "nghĩa địa", "<script>", "tab\there"}
	for _, name := range append(names, "..") {
		s.Queue(name, nil)
		s.Queue("from "+name, args(dlx, "", dlk, name))
		s.Publish(name, 1, lab.Poison, lab.Table{"k": "v"})
	}
	for _, name := range names {
		s.awaitValue(12, "error_queue_bytes_per_message", name, "part", "headers")
	}
	s.awaitValue(1, "error_queue_messages", "..")
}

func TestBounds(t *testing.T) {
	s := newStage(t)
	const quorum, stream = "quorum", "stream"
	cases := []struct {
		queue             string
		args              lab.Table
		policy, operator  lab.Table
		reason, overflow  string
		unbounded, length float64
	}{
		{queue: "bare", reason: "no_limit", unbounded: 1},
		{queue: "argument", args: args("max-length", 7), reason: "max_length", length: 7},
		{queue: "policy", policy: lab.Table{"max-length": 8, "overflow": "reject-publish"}, reason: "max_length", overflow: "reject-publish", length: 8},
		{queue: "operator", operator: lab.Table{"max-length": 9}, reason: "max_length", length: 9},
		{queue: "lowest", args: args("max-length", 30), policy: lab.Table{"max-length": 20}, operator: lab.Table{"max-length": 25}, reason: "max_length", length: 20},
		{queue: "ttl", args: args("message-ttl", 60_000), reason: "ttl_only", unbounded: 1},
		{queue: "bytes", args: args("max-length-bytes", 8000), reason: "body_bytes_only", unbounded: 1},
		{queue: "quorum", args: args("queue-type", quorum, "max-length", 5), reason: "max_length", length: 5},
		{queue: "soft", args: args("queue-type", quorum, "max-length", 5, "overflow", "reject-publish"), reason: "max_length", overflow: "reject-publish", length: 5},
		{queue: "mended", args: args("queue-type", quorum, "max-length", 5, "overflow", "reject-publish"), policy: lab.Table{"overflow": "drop-head"}, reason: "max_length", length: 5},
		{queue: "stream", args: args("queue-type", stream, "max-length-bytes", 1_000_000), reason: "max_length_bytes"},
		{queue: "aged", args: args("queue-type", stream, "max-age", "7D"), reason: "ttl_only", unbounded: 1},
		// A policy with a key that the queue's type lacks does not apply at all.
		{queue: "misfit", policy: lab.Table{"max-length": 5, "max-age": "7D", "delivery-limit": 3}, reason: "no_limit", unbounded: 1},
	}
	for _, c := range cases {
		if c.policy != nil {
			s.Policy(c.queue, "^"+c.queue, c.policy)
		}
		if c.operator != nil {
			s.OperatorPolicy(c.queue, "^"+c.queue, c.operator)
		}
		s.Queue(c.queue+".dlq", c.args)
	}
	s.awaitRead()
	for _, c := range cases {
		queue := c.queue + ".dlq"
		s.expect(c.unbounded, "error_queue_unbounded", queue)
		s.expect(1, "error_queue_bound_info", queue, "reason", c.reason, "overflow", cmp.Or(c.overflow, "drop-head"))
		if c.length > 0 {
			s.expect(c.length, "error_queue_limit_messages", queue)
		}
	}
	s.expect(8000, "error_queue_limit_bytes", "bytes.dlq")
	if s.value("rabbitmq_node_disk_free_bytes") <= 0 || s.value("rabbitmq_node_disk_free_limit_bytes") != 50e6 || s.value("rabbitmq_node_alarm", "resource", "disk") != 0 {
		s.fail("the node's disk is not exported")
	}
}

func TestLossRisk(t *testing.T) {
	s := newStage(t)
	s.queues("kept")
	for name, kind := range map[string]string{"empty": "fanout", "keyed": "direct", "by-header": "headers", "transit": "fanout", "transit_error": "fanout"} {
		s.Exchange(name, kind, nil)
	}
	s.Exchange("rescued", "direct", lab.Table{"alternate-exchange": "keyed"})
	s.Bind("keyed", "right", "kept")
	s.Bind("by-header", "", "kept")
	for name, arguments := range map[string]lab.Table{
		"missing": args(dlx, "nowhere"), "unbound": args(dlx, "empty"), "wrong-key": args(dlx, "keyed", dlk, "wrong"),
		"no-such-queue": args(dlx, "", dlk, "nobody"), "limited": args("queue-type", "quorum", "delivery-limit", 3),
		"quorum": args("queue-type", "quorum"), "transit": nil,

		"right-key": args(dlx, "keyed", dlk, "right"), "own-key": args(dlx, "keyed"), "headers": args(dlx, "by-header", dlk, "any"),
		"alternate": args(dlx, "rescued", dlk, "right"), "default-exchange": args(dlx, ""),
		"at-least-once": args("queue-type", "quorum", dlx, "nowhere", "dead-letter-strategy", "at-least-once", "overflow", "reject-publish"),
	} {
		s.Queue(name, arguments)
	}
	want := map[string]string{
		"missing": "missing_exchange", "unbound": "no_route", "wrong-key": "no_route", "no-such-queue": "no_route",
		"transit": "no_route", "limited": "delivery_limit_without_exchange",
	}
	if atLeast4(t) {
		want["quorum"] = "delivery_limit_without_exchange"
	}
	risks := func() map[string]string {
		found := map[string]string{}
		for _, risk := range s.metrics.Select("poisonwatch_rabbitmq_dead_letter_loss_risk") {
			found[string(risk.Metric["queue"])] = string(risk.Metric["reason"])
		}
		return found
	}
	if s.awaitRead(); !maps.Equal(risks(), want) {
		s.fail("want the risks %v", want)
	}

	// The exporter's topology is older than all of this.
	s.ErrorQueue("late", "late-graveyard", nil)
	s.Bind("empty", "", "kept")
	s.await("the new error queue", func() bool {
		if s.has("dead_letter_loss_risk", "late") {
			s.fail("a sound queue was judged by an old topology")
		}
		return s.has("error_queue_messages", "late-graveyard") && !s.has("dead_letter_loss_risk", "unbound")
	})
}
