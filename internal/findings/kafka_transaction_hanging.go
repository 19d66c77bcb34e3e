package findings

import (
	"fmt"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var transactionHanging = check[transaction]{alerts.KafkaTransactionHanging, func(c *cluster, t transaction) *Finding {
	if !c.reaches(alerts.OpenTransactionAge, t.subject(), t.Open.Seconds()) {
		return nil
	}
	producer := "The producer"
	if t.Producer != nil {
		producer = fmt.Sprintf("Its producer, with ID %d and epoch %d,", t.Producer.ProducerID, t.Producer.ProducerEpoch)
	}
	return &Finding{
		Title: "Transaction hanging", Since: t.Since,
		Gist: "No read_committed consumer can pass it. " + producer + " is at fault.", Figure: Figure{"It holds %.0f offsets back.", float64(t.Held)},
		Evidence: fmt.Sprintf("A transaction has been open for %s, and holds %s back from read_committed consumers. %s is at fault.",
			phrase.Span(t.Open), phrase.Count(t.Held, "offset"), producer),
	}
}}
