package framework

import (
	"slices"
	"testing"
)

func among(names ...string) func(string) bool {
	return func(name string) bool { return slices.Contains(names, name) }
}

type nameCase struct {
	name   string
	kind   Kind
	source string
}

// The names in this file are constructed and model-labelled.
var bothBrokers = []nameCase{
	{"invoices.DLT", DeadLetter, "invoices"},
	{"invoices-dlt", DeadLetter, "invoices"},
	{"invoices_Dlq", DeadLetter, "invoices"},
	{"invoicesDLQ", DeadLetter, "invoices"},
	{"invoicesDLQTopic", DeadLetter, "invoices"},
	{"dlq.invoices", DeadLetter, "invoices"},
	{"invoices.DEAD-LETTERS", DeadLetter, "invoices"},
	{"invoicesDeadLetterQueue", DeadLetter, "invoices"},
	{"invoices.deadletter", DeadLetter, "invoices"},
	{"shop.carts.dlq.v1", DeadLetter, "shop.carts.v1"},
	{"invoices-dlq2", DeadLetter, ""},
	{"gone-dlt", DeadLetter, ""},
	{"invoices-retry-dlt", DeadLetter, ""},
	{"invoices-dlt-dlt", DeadLetter, "invoices-dlt"},
	{"wolverine-dead-letter-queue", DeadLetter, ""},
	{"invoices-retry-0-dlt", DeadLetter, ""},
	{"invoicesdlq", DeadLetter, "invoices"},
	{"invoices.DlT", DeadLetter, "invoices"},
	{"GONEDEADLETTERQUEUE", DeadLetter, ""},
	{"invoices-error-topic", DeadLetter, "invoices"},
	{"invoices.poison-pills", DeadLetter, "invoices"},
	{"invoices-errors", DeadLetter, "invoices"},
	{"invoices.parking-lot", DeadLetter, "invoices"},

	{"invoices-retry", Retry, ""},
	{"invoices-RETRY-4000-2", Retry, ""},
	{"invoices_retry_500", Retry, ""},
	{"invoices.retry.5m", Retry, ""},
	{"invoices-dlt-retry-0", Retry, ""},

	{"invoices", Ordinary, ""},
	{"error-budgets", Ordinary, ""},
	{"browser-errors", Ordinary, ""},
	{"browser-error-topic", Ordinary, ""},
	{"invoices.failed", Ordinary, ""},
	{"invoices.skipped", Ordinary, ""},
	{"midlt", Ordinary, ""},
	{"dlquery", Ordinary, ""},
	{"dead-stock", Ordinary, ""},
	{"deadlines", Ordinary, ""},
	{"cover-letters", Ordinary, ""},
	{"retry-budgets", Ordinary, ""},
	{"train-delay", Ordinary, ""},
	{"poison-ivy-sightings", Ordinary, ""},
	{"parking-lot-sensors", Ordinary, ""},
	{"terror-queue", Ordinary, ""},
	{"", Ordinary, ""},
}

var siblings = among("invoices", "invoices-dlt", "invoices-retry", "invoices-retry-0", "shop.carts.v1", "budgets", "uploads-retry")

func checkNames(t *testing.T, read func(string) Match, cases []nameCase) {
	t.Helper()
	for _, c := range slices.Concat(bothBrokers, cases) {
		got := read(c.name)
		if got.Kind != c.kind || got.Source != c.source || (got.Reason == "") != (c.kind == Ordinary) {
			t.Errorf("%q: got %+v, want kind %d and source %q", c.name, got, c.kind, c.source)
		}
	}
}

func TestTopicName(t *testing.T) {
	groups := among("mailer", "eu.mailer", "connect-s3-sink")
	checkNames(t, func(name string) Match { return TopicName(name, siblings, groups) }, []nameCase{
		{"error.invoices.mailer", DeadLetter, "invoices"},
		{"ERROR.shop.carts.v1.eu.mailer", DeadLetter, "shop.carts.v1"},
		{"invoices.mailer.dlq", DeadLetter, "invoices"},
		{"dead-letter-topic-quotes", DeadLetter, ""},
		{"dlq-lcc-9x8y7z", DeadLetter, ""},
		{"error-lcc-9x8y7z", DeadLetter, ""},
		{"s3-sink-errors", DeadLetter, ""},
		{"success-lcc-9x8y7z", Ordinary, ""},
		{"error.invoices.nobody", Ordinary, ""},
		{"error.nothing.mailer", Ordinary, ""},
		{"error", Ordinary, ""},
		{"dlq-stats-store-changelog", Ordinary, ""},
		{"dlq-stats-by-key-repartition", Ordinary, ""},
		{"__transaction_state", Ordinary, ""},
	})
}

func TestQueueName(t *testing.T) {
	checkNames(t, func(name string) Match { return QueueName(name, siblings) }, []nameCase{
		{"error", DeadLetter, ""},
		{"Failed", DeadLetter, ""},
		{"invoices_error", DeadLetter, "invoices"},
		{"gone_skipped", DeadLetter, ""},
		{"invoices.XQ", DeadLetter, "invoices"},
		{"invoices.dlx", DeadLetter, "invoices"},
		{"gone.poison", DeadLetter, ""},
		{"gone.parkingLot", DeadLetter, ""},
		{"error.invoices", DeadLetter, "invoices"},
		{"uploads-error", DeadLetter, ""},
		{"EasyNetQ_Default_Error_Queue", DeadLetter, ""},
		{"invoicesErrorQueue", DeadLetter, "invoices"},
		{"invoices.DQ", Retry, ""},
		{"invoices.wait", Retry, ""},
		{"gone.wait.10s", Retry, ""},
		{"celery_delayed_3", Retry, ""},
		{"nsb.v2.delay-level-21", Retry, ""},
		{"delay_jobs__500_delay", Retry, ""},
		{"error.gone", Ordinary, ""},
		{"amq.gen-a_dlq-b", Ordinary, ""},
	})
}
