package e2e

import (
	"html"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// oddName means something to a shell, to PromQL, to templates and to Slack.
const oddName = `it's "odd" $(echo x) \ {{ . }} <!channel> *&*`

// chain is both brokers, with their incidents, and the monitoring that watches them.
type chain struct {
	*monitoring
	kafka   *lab.Kafka
	billing *lab.Consumer
	shop    *lab.VHost
}

func TestChain(t *testing.T) {
	t.Parallel()
	lab.Need(t, "prometheus")
	lab.NeedAlertmanager(t)
	rabbit := lab.NewRabbitMQ(t)
	c := &chain{shop: rabbit.VHost(t, "shop")}
	c.stageRabbitMQ()
	c.stageKafka(t)
	// Dead letters that the statistics showed only after the first poll would rightly count as arrivals.
	lab.Await(t, "the broker's statistics to show the old dead letters", func() bool {
		var work, dead struct {
			Messages int
			Stats    struct{ Deliver int } `json:"message_stats"`
		}
		must(t, rabbit.API(http.MethodGet, "queues/shop/invoices", nil, &work))
		must(t, rabbit.API(http.MethodGet, "queues/shop/invoices.capped", nil, &dead))
		return work.Stats.Deliver == 3 && work.Messages == 0 && dead.Messages == 3
	})
	c.monitoring = startMonitoring(t, "--kafka.broker="+c.kafka.Addr(), "--rabbitmq.url="+rabbit.URL(),
		"--poll.interval=1s", "--kafka.stall-after=5s", "--rabbitmq.loop-after=10s")

	// Each step starts from the state that the one before left.
	_ = t.Run("a poison record pages", c.poisonRecord) &&
		t.Run("its link leads to the record", c.followLink) &&
		t.Run("200 partitions are one page", c.manyPartitions) &&
		t.Run("only an unbounded error queue is a ticket", c.unboundedQueue) &&
		t.Run("names stay text", c.oddNames) &&
		t.Run("floods and loops page", c.floodsAndLoops) &&
		t.Run("the page outlasts a restart", func(step *testing.T) { c.restart(step, t) }) &&
		t.Run("an outage inhibits the page and does not end it", c.outage) &&
		t.Run("skipping the record resolves the page", c.skip) &&
		t.Run("the link then says that it is over", c.linkIsOver) &&
		t.Run("nothing healthy was reported", c.quiet)
}

func (c *chain) stageKafka(t *testing.T) {
	var err error
	c.kafka, err = lab.StartKafka()
	must(t, err)
	t.Cleanup(c.kafka.Close)
	c.billing, err = c.kafka.StagePoison("billing", "orders")
	must(t, err)
	_, err = c.kafka.StagePoison(oddName, "returns")
	must(t, err)
	_, err = c.kafka.StageHealthy("caught-up", "payments")
	must(t, err)
	must(t, c.kafka.CreateTopic("orders.DLT", 1, nil))
	must(t, c.kafka.CreateTopic("payments.DLT", 1, nil))

	must(t, c.kafka.CreateTopic("clicks", 200, nil))
	for partition := range int32(200) {
		must(t, c.kafka.Produce("clicks", partition, lab.Integers(1)[0], lab.BadRecord, lab.BadRecord))
	}
	_, err = c.kafka.Consume("analytics", "clicks")
	must(t, err)
	for partition := range int32(200) {
		must(t, c.kafka.AwaitCommit("analytics", "clicks", partition, 1))
	}
}

func (c *chain) stageRabbitMQ() {
	c.shop.ErrorQueue("emails", oddName, nil)
	c.shop.ErrorQueue("invoices", "invoices.capped", lab.Table{"x-max-length": 100})
	c.shop.ErrorQueue("labels", "labels.failed", lab.Table{"x-max-length": 5000})
	c.shop.Flood("emails", 130)
	c.shop.Flood("invoices", 3)
	c.shop.Queue("shipping", nil)
	c.shop.RequeueLoop("shipping")
}

func (c *chain) stallPage(t *testing.T) lab.Page {
	t.Helper()
	return c.awaitPage(t, "KafkaPartitionStalled:", `group "billing"`)
}

func (c *chain) poisonRecord(t *testing.T) {
	page := c.stallPage(t)
	if page.RoutingKey != lab.RoutingKey || !containsAll(page.Payload.Summary, `topic "orders", partition 0, at offset 5, at least since 2`, "The culprit is the record at offset 5") {
		t.Errorf("page: %+v", page)
	}
	if out := c.paste(t, page.Payload.Details.Firing); !strings.Contains(out, "--to-offset 6") {
		t.Errorf("the page's command does not say how to skip the record:\n%s", out)
	}
}

func (c *chain) manyPartitions(t *testing.T) {
	page := c.awaitPage(t, "KafkaPartitionStalled (200 alerts)", `"analytics"`)
	if listed := strings.Count(page.Payload.Details.Firing, "Next:"); listed != 1 {
		t.Errorf("the page gives its text %d times, want once", listed)
	}
	// Partitions whose search ends later update the incident, and open no second one.
	others := c.pagerDuty.Matching(func(p lab.Page) bool {
		return strings.Contains(p.Payload.Summary, `"analytics"`) && p.Incident != page.Incident
	})
	if len(others) > 0 {
		t.Errorf("the group has a second incident: %s", others[0].Payload.Summary)
	}
}

func (c *chain) ticket(t *testing.T) lab.SlackMessage {
	t.Helper()
	return c.slack.Await(t, "a ticket", func(m lab.SlackMessage) bool {
		return m.Attachments[0].Title == "RabbitMQErrorQueueUnbounded: 1 firing"
	})
}

func (c *chain) unboundedQueue(t *testing.T) {
	if text := c.ticket(t).Attachments[0].Text; !containsAll(text, "odd", `vhost "shop"`, "depth is 130") {
		t.Errorf("ticket: %s", text)
	}
	c.prometheus.Await(t, `poisonwatch_rabbitmq_error_queue_messages{queue="invoices.capped"} == 3`)
	c.expectEvents(t, 0, "has no limit")
}

// oddNames relies on explain failing for a name that does not exist.
func (c *chain) oddNames(t *testing.T) {
	page := c.awaitPage(t, "group "+strconv.Quote(oddName), "since 2", "culprit")
	c.paste(t, page.Payload.Details.Firing)

	ticket := c.ticket(t).Attachments[0]
	if strings.ContainsAny(ticket.Text, "<>") || slices.Contains(ticket.Markup, "text") {
		t.Errorf("Slack would read markup in %+v", ticket)
	}
	c.paste(t, html.UnescapeString(ticket.Text))
}

func (c *chain) floodsAndLoops(t *testing.T) {
	c.prometheus.Await(t, `count(poisonwatch_kafka_dead_letters_total) == 2 and count(poisonwatch_rabbitmq_dead_letters_total) == 3`)
	must(t, c.kafka.DeadLetters("payments.DLT", "payments", "java.io.IOException", 1))
	must(t, c.kafka.DeadLetters("orders.DLT", "orders", "java.io.IOException", 1000))
	c.shop.Flood("labels", 1000)
	flood := c.awaitPage(t, "KafkaDeadLetterFlood:", `"orders.DLT"`, "1,000 records", `from topic "orders"`)
	if out := c.paste(t, flood.Payload.Details.Firing); !strings.Contains(out, "java.io.IOException") {
		t.Errorf("the flood's command does not name the exception:\n%s", out)
	}
	c.awaitPage(t, "RabbitMQDeadLetterFlood:", `"labels.failed"`, "1,000 messages")
	c.awaitPage(t, "RabbitMQRedeliveryLoop:", `"shipping"`, "since 2")
	c.prometheus.Await(t, `ALERTS{alertname="KafkaDeadLettersArriving", topic="payments.DLT"}`)
}

// restart gives the new exporter, which has lost its state, to owner, so that it outlives the step.
func (c *chain) restart(t, owner *testing.T) {
	c.exporter.Stop()
	down := c.awaitPage(t, "PoisonwatchDown", c.kafka.Addr())
	c.startExporter(owner, c.exporter.Addr)
	c.awaitResolution(t, down)
	c.expectUnbrokenPage(t)
}

func (c *chain) outage(t *testing.T) {
	c.kafka.Down(0)
	down := c.awaitPage(t, "PoisonwatchSourceDown", "kafka cluster "+c.kafka.Addr())
	if muted := c.alertmanager.Inhibited(t); !muted["KafkaPartitionStalled"] || muted["RabbitMQRedeliveryLoop"] {
		t.Errorf("inhibited: %v; want Kafka's alerts and not RabbitMQ's", muted)
	}
	c.kafka.Heal(0)
	c.awaitResolution(t, down)
	c.expectUnbrokenPage(t)
}

func (c *chain) expectUnbrokenPage(t *testing.T) {
	t.Helper()
	c.prometheus.Await(t, `poisonwatch_kafka_partition_stalled{consumergroup="billing"}`)
	c.prometheus.Await(t, `changes(ALERTS_FOR_STATE{alertname="KafkaPartitionStalled", consumergroup="billing"}[1h]) == 0`)
	c.expectEvents(t, 1, `"billing"`)
}

func (c *chain) skip(t *testing.T) {
	c.billing.Skip()
	c.awaitResolution(t, c.stallPage(t))
	c.expectEvents(t, 2, `"billing"`)
}

func (c *chain) quiet(t *testing.T) {
	c.expectEvents(t, 0, "caught-up")
	c.expectEvents(t, 0, "payments.DLT")
	for _, query := range []string{`{consumergroup="caught-up"}`, `{queue="invoices.capped"}`, `{topic="payments.DLT", severity!="info"}`} {
		if alerts := c.prometheus.Query(t, "count_over_time(ALERTS"+query+"[1h])"); len(alerts) > 0 {
			t.Errorf("alerts about something healthy: %v", alerts)
		}
	}
}
