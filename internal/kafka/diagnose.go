package kafka

import (
	"context"
	"errors"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// diagnose names the likely mistake behind a request that got no answer from address.
// advertised is true if the cluster gave us that address, and false if the user did. The caller fills in What.
func diagnose(_ config.Kafka, _ string, _ bool, err error) snapshot.Problem {
	if errors.Is(err, context.DeadlineExceeded) {
		return snapshot.Problem{Kind: snapshot.Timeout, Cause: "no answer in time"}
	}
	return snapshot.Problem{Kind: snapshot.Unreachable, Cause: err.Error()}
}
