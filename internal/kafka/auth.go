package kafka

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/config"
)

// connectOptions says where the cluster is and how to get in.
func connectOptions(cfg config.Kafka) ([]kgo.Opt, error) {
	return []kgo.Opt{kgo.SeedBrokers(cfg.Brokers...)}, nil
}
