package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

const (
	floodPerSecond = 100
	// sinkPause is well past stallAfter, so that a timer alone would page for the sink.
	sinkPause = 4 * stallAfter
	// floodLasts is long enough to look at the flood, and then the dependency is back.
	floodLasts = 2 * time.Minute
	// badInvoice is the offset of the record on which group accounting has died.
	badInvoice = 200
)

// stage returns the consumer of group refunds, whose incident the demo ends by itself.
func stage(kafka *lab.Kafka) (*lab.Consumer, error) {
	refunds, refundsErr := kafka.StagePoison("refunds", "returns")
	_, poisonErr := kafka.StagePoison("billing", "orders")
	_, healthyErr := kafka.StageHealthy("shipping", "parcels")
	retention := map[string]string{"retention.ms": "120000"}
	// Dead letters stay for 30 minutes, so that retention does not take them from under a replay.
	longRetention := map[string]string{"retention.ms": "1800000"}
	return refunds, errors.Join(refundsErr, poisonErr, healthyErr, stageDeadConsumer(kafka), kafka.StageRenamedField(), kafka.StageFailedConnector(),
		kafka.CreateTopic("payments", 1, retention), kafka.CreateTopic("payments.DLT", 1, longRetention),
		kafka.CreateTopic("clicks", 1, retention), kafka.Commit("warehouse", "clicks", 0, 0), kafka.ConsumeAsSink("warehouse", "clicks", sinkPause))
}

// stageDeadConsumer leaves what a consumer does that exits on an invoice whose amount is a string.
func stageDeadConsumer(kafka *lab.Kafka) error {
	invoices := make([][]byte, badInvoice+4)
	for i := range invoices {
		invoices[i] = fmt.Appendf(nil, `{"id":%d,"amount":%d,"currency":"EUR"}`, i, 100+i*37%900)
	}
	invoices[badInvoice] = fmt.Appendf(nil, `{"id":%d,"amount":"12,50","currency":"EUR"}`, badInvoice)
	return errors.Join(kafka.CreateTopic("invoices", 1, nil), kafka.Produce("invoices", 0, invoices...), kafka.Commit("accounting", "invoices", 0, badInvoice))
}

// traffic feeds the sink, and acts out a dependency's outage: for a while, half of all payments end as dead letters.
func traffic(ctx context.Context, kafka *lab.Kafka) error {
	floodEnds := time.Now().Add(floodLasts)
	for tick := time.Tick(time.Second / 10); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		err := errors.Join(kafka.Produce("clicks", 0, lab.Integers(1)...), kafka.Produce("payments", 0, lab.Integers(2*floodPerSecond/10)...))
		if time.Now().Before(floodEnds) {
			err = errors.Join(err, kafka.DeadLetters("payments.DLT", "payments", "java.net.SocketTimeoutException", floodPerSecond/10))
		}
		if err != nil {
			return err
		}
		kafka.ApplyRetention() // the cluster lives in memory
	}
}

// restartAccounting acts as the consumer that is started again after a skip: it reads the invoices that are left.
func restartAccounting(kafka *lab.Kafka, out io.Writer) error {
	if err := kafka.ConsumeAsSink("accounting", "invoices", time.Second); err != nil {
		return err
	}
	if err := kafka.AwaitCommit("accounting", "invoices", 0, badInvoice+4); err != nil {
		return err
	}
	fmt.Fprintln(out, "accounting runs again, and has caught up. The recovery is finished.")
	return nil
}
