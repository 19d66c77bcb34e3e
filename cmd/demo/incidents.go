package main

import (
	"context"
	"errors"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/lab"
)

const floodPerSecond = 200

func stage(kafka *lab.Kafka) error {
	_, poisonErr := kafka.StagePoison("billing", "orders")
	_, healthyErr := kafka.StageHealthy("shipping", "parcels")
	retention := map[string]string{"retention.ms": "60000"}
	return errors.Join(poisonErr, healthyErr, kafka.CreateTopic("payments", 1, retention), kafka.CreateTopic("payments.DLT", 1, retention))
}

// flood acts out a bad producer release: half of all payments end as dead letters.
func flood(ctx context.Context, kafka *lab.Kafka) error {
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		err := errors.Join(
			kafka.Produce("payments", 0, lab.Integers(2*floodPerSecond)...),
			kafka.DeadLetters("payments.DLT", "payments", "org.apache.kafka.common.errors.SerializationException", floodPerSecond),
		)
		if err != nil {
			return err
		}
		kafka.ApplyRetention() // the cluster lives in memory
	}
}
