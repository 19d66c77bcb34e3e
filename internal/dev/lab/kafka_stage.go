package lab

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// kafkaPatience bounds each step of staging, generously, for loaded machines.
const kafkaPatience = time.Minute

// Stage puts topics, records and consumers on a Kafka cluster. It uses only the protocol, so it works on kfake and on Apache Kafka alike.
type Stage struct {
	// ClientOptions reach the cluster. Add TLS or SASL before the first use, if it needs them.
	ClientOptions []kgo.Opt

	client func() (*kgo.Client, error)
	// producing keeps the client from forgetting a topic while records for it are on their way.
	producing sync.RWMutex

	mu      sync.Mutex
	closers []func()
}

func newStage(brokers []string) *Stage {
	k := &Stage{ClientOptions: []kgo.Opt{kgo.SeedBrokers(brokers...)}}
	k.client = sync.OnceValues(func() (*kgo.Client, error) {
		client, err := k.newClient()
		if err == nil {
			k.onClose(client.Close)
		}
		return client, err
	})
	return k
}

// closeClients stops the consumers and producers that were started here.
func (k *Stage) closeClients() {
	k.mu.Lock()
	closers := k.closers
	k.closers = nil
	k.mu.Unlock()
	for _, closer := range slices.Backward(closers) {
		closer()
	}
}

func (k *Stage) onClose(closer func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closers = append(k.closers, closer)
}

func (k *Stage) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(k.ClientOptions, []kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(50 * time.Millisecond), kgo.ProducerLinger(0),
	}, options)...)
}

// Produce appends records with these values to a partition.
func (k *Stage) Produce(topic string, partition int32, values ...[]byte) error {
	return k.ProduceRecords(records(topic, partition, values)...)
}

func records(topic string, partition int32, values [][]byte) []*kgo.Record {
	out := make([]*kgo.Record, len(values))
	for i, value := range values {
		out[i] = &kgo.Record{Topic: topic, Partition: partition, Value: value}
	}
	return out
}

// ProduceRecords appends records to the partitions that they name.
func (k *Stage) ProduceRecords(records ...*kgo.Record) error {
	client, err := k.client()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), kafkaPatience)
	defer cancel()
	k.producing.RLock()
	defer k.producing.RUnlock()
	return client.ProduceSync(ctx, records...).FirstErr()
}

// CreateTopic creates a topic with a replica on every broker, and returns once each partition's leader answers.
func (k *Stage) CreateTopic(topic string, partitions int32, configs map[string]string) error {
	values := map[string]*string{}
	for name, value := range configs {
		values[name] = &value
	}
	err := k.Admin(func(ctx context.Context, admin *kadm.Client) error {
		_, err := admin.CreateTopic(ctx, partitions, -1, values, topic)
		return err
	})
	if err != nil {
		return fmt.Errorf("create topic %q: %w", topic, err)
	}
	return k.awaitLeaders(partitions, topic)
}

func (k *Stage) awaitLeaders(partitions int32, topics ...string) error {
	return k.await(fmt.Sprintf("the leaders of %q", topics), func(ctx context.Context, admin *kadm.Client) bool {
		ends, err := admin.ListEndOffsets(ctx, topics...)
		return err == nil && ends.Error() == nil && !slices.ContainsFunc(topics, func(topic string) bool { return len(ends[topic]) != int(partitions) })
	})
}

// await repeats a question to the cluster until the answer is yes.
func (k *Stage) await(what string, holds func(context.Context, *kadm.Client) bool) error {
	return k.Admin(func(ctx context.Context, admin *kadm.Client) error {
		for !holds(ctx, admin) {
			select {
			case <-ctx.Done():
				return fmt.Errorf("gave up waiting for %s", what)
			case <-time.After(50 * time.Millisecond):
			}
		}
		return nil
	})
}

// AddPartition gives a topic one more partition, and returns once records can be produced to it.
func (k *Stage) AddPartition(topic string) error {
	client, err := k.client()
	if err != nil {
		return err
	}
	var before int
	err = k.Admin(func(ctx context.Context, admin *kadm.Client) error {
		ends, err := admin.ListEndOffsets(ctx, topic)
		if err != nil {
			return err
		}
		before = len(ends[topic])
		_, err = admin.CreatePartitions(ctx, 1, topic)
		return err
	})
	if err != nil {
		return err
	}
	err = k.await(fmt.Sprintf("the new partition of topic %q", topic), func(ctx context.Context, admin *kadm.Client) bool {
		ends, err := admin.ListEndOffsets(ctx, topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) > before
	})
	k.producing.Lock()
	defer k.producing.Unlock()
	client.PurgeTopicsFromClient(topic)
	return err
}

// Admin runs one administrative step.
func (k *Stage) Admin(step func(context.Context, *kadm.Client) error) error {
	client, err := k.client()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), kafkaPatience)
	defer cancel()
	return step(ctx, kadm.NewClient(client))
}

// Commit sets an offset of a group that has no members, as a consumer that uses assign() does.
func (k *Stage) Commit(group, topic string, partition int32, offset int64) error {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, offset, -1)
	return k.Admin(func(ctx context.Context, admin *kadm.Client) error {
		return admin.CommitAllOffsets(ctx, group, offsets)
	})
}

// Transact writes the values in a transaction of their own, and leaves it open until end is called.
func (k *Stage) Transact(topic string, partition int32, values ...[]byte) (end func(commit bool) error, err error) {
	client, err := k.newClient(kgo.TransactionalID(fmt.Sprint("lab-", time.Now().UnixNano())), kgo.TransactionTimeout(10*time.Minute))
	if err != nil {
		return nil, err
	}
	closeClient := sync.OnceFunc(client.Close)
	k.onClose(closeClient)
	if err := client.BeginTransaction(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), kafkaPatience)
	defer cancel()
	return func(commit bool) error {
		defer closeClient()
		ctx, cancel := context.WithTimeout(context.Background(), kafkaPatience)
		defer cancel()
		return client.EndTransaction(ctx, kgo.TransactionEndTry(commit))
	}, client.ProduceSync(ctx, records(topic, partition, values)...).FirstErr()
}
