package lab

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kgo"
)

// ProduceBatch appends the records as one uncompressed batch, if they are all for one partition. It may be as large as the topic allows.
func (k *Stage) ProduceBatch(records ...*kgo.Record) error {
	client, err := k.newClient(kgo.ManualFlushing(), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(64<<20))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), kafkaPatience)
	defer cancel()
	answers := kgo.AbortingFirstErrPromise(client)
	for _, record := range records {
		client.Produce(ctx, record, answers.Promise())
	}
	if err := client.Flush(ctx); err != nil {
		return err
	}
	return answers.Err()
}

// FirstSegment is the file in which a node keeps the oldest records of a partition.
func (k *ApacheKafka) FirstSegment(node int32, topic string, partition int32) string {
	return filepath.Join(k.dir, fmt.Sprint("data-", node), fmt.Sprintf("%s-%d", topic, partition), "00000000000000000000.log")
}
