package findings

import (
	"fmt"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var transactionHanging = check[transaction]{alerts.KafkaTransactionHanging, func(c *cluster, t transaction) *Finding {
	if t.Open < c.Thresholds.Duration(alerts.TransactionAge) {
		return nil
	}
	producer := "The producer"
	if t.Producer != nil {
		producer = fmt.Sprintf("Its producer, with ID %d and epoch %d,", t.Producer.ProducerID, t.Producer.ProducerEpoch)
	}
	return &Finding{
		Title: "Transaction hanging", Since: t.Since,
		Evidence: fmt.Sprintf("A transaction has been open for %s, and holds %s back from read_committed consumers. %s is at fault.",
			phrase.Span(t.Open), phrase.Count(t.Held, "offset"), producer),
	}
}}
