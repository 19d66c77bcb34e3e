package lab

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// PoisonOffset is where StagePoison puts its bad record. The lag is then 6.
const PoisonOffset = 5

// BadRecord is a value that a Consumer cannot read.
var BadRecord = []byte("not a number")

// Integers returns n values that a Consumer can read: 4-byte big-endian numbers.
func Integers(n int) [][]byte {
	values := make([][]byte, n)
	for i := range values {
		values[i] = binary.BigEndian.AppendUint32(nil, uint32(i+1))
	}
	return values
}

// Consumer is a real group member. It commits after each integer, and fails on anything
// else again and again, as an application with a strict deserializer does.
type Consumer struct {
	client *kgo.Client
	skip   chan struct{}
	// Stop leaves the group.
	Stop func()
}

// Consume starts a consumer that reads committed records from the start of the log. The options can change that.
func (k *Stage) Consume(group, topic string, options ...kgo.Opt) (*Consumer, error) {
	client, err := k.newClient(append([]kgo.Opt{
		kgo.ClientID(group + "-1"), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(200 * time.Millisecond), kgo.HeartbeatInterval(200 * time.Millisecond),
	}, options...)...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	c := &Consumer{client: client, skip: make(chan struct{}, 1), Stop: sync.OnceFunc(func() {
		cancel()
		running.Wait()
		client.Close()
	})}
	running.Go(func() { c.run(ctx) })
	k.onClose(c.Stop)
	return c, nil
}

// Skip lets the consumer pass one bad record, as an operator's fix would.
func (c *Consumer) Skip() { c.skip <- struct{}{} }

func (c *Consumer) run(ctx context.Context) {
	for ctx.Err() == nil {
		failed := map[string]map[int32]kgo.EpochOffset{}
		c.client.PollFetches(ctx).EachPartition(func(p kgo.FetchTopicPartition) {
			if stuck := c.handle(ctx, p.Records); stuck != nil {
				if failed[p.Topic] == nil {
					failed[p.Topic] = map[int32]kgo.EpochOffset{}
				}
				failed[p.Topic][p.Partition] = kgo.EpochOffset{Epoch: -1, Offset: stuck.Offset}
			}
		})
		if len(failed) > 0 {
			c.client.SetOffsets(failed)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// handle returns the record to try again from, or nil.
func (c *Consumer) handle(ctx context.Context, records []*kgo.Record) *kgo.Record {
	for _, record := range records {
		if len(record.Value) != 4 {
			select {
			case <-c.skip:
			default:
				return record
			}
		}
		if c.client.CommitRecords(ctx, record) != nil {
			return record
		}
	}
	return nil
}

// StagePoison creates a topic of 5 integers, 1 string and 5 integers, and returns once a consumer is stuck on the string.
func (k *Stage) StagePoison(group, topic string, options ...kgo.Opt) (*Consumer, error) {
	return k.stage(group, topic, slices.Concat(Integers(PoisonOffset), [][]byte{BadRecord}, Integers(5)), PoisonOffset, options)
}

// StageHealthy creates a topic of 5 integers, and returns once a consumer has caught up with it.
func (k *Stage) StageHealthy(group, topic string, options ...kgo.Opt) (*Consumer, error) {
	return k.stage(group, topic, Integers(5), 5, options)
}

func (k *Stage) stage(group, topic string, values [][]byte, commit int64, options []kgo.Opt) (*Consumer, error) {
	if err := k.CreateTopic(topic, 1, nil); err != nil {
		return nil, err
	}
	if err := k.Produce(topic, 0, values...); err != nil {
		return nil, err
	}
	consumer, err := k.Consume(group, topic, options...)
	if err != nil {
		return nil, err
	}
	return consumer, k.AwaitCommit(group, topic, 0, commit)
}

// AwaitCommit returns once the group has committed the offset.
func (k *Stage) AwaitCommit(group, topic string, partition int32, offset int64) error {
	return k.await(fmt.Sprintf("group %q to commit %d", group, offset), func(ctx context.Context, admin *kadm.Client) bool {
		commits, _ := admin.FetchOffsets(ctx, group) // an error leaves it empty
		commit, found := commits.Lookup(topic, partition)
		return found && commit.At == offset
	})
}

// AwaitOwner returns once a member of a classic or KIP-848 group holds a partition.
func (k *Stage) AwaitOwner(group string) error {
	return k.await(fmt.Sprintf("a member of group %q to hold a partition", group), func(ctx context.Context, admin *kadm.Client) bool {
		// The request for the other type of group fails, and leaves its answer empty.
		classic, _ := admin.DescribeGroups(ctx, group)
		modern, _ := admin.DescribeConsumerGroups(ctx, group)
		return len(classic.AssignedPartitions())+len(modern.AssignedPartitions()) > 0
	})
}

// DeadLetters writes n records to partition 0 of a topic, with the headers that Spring Kafka gives a dead letter.
func (k *Stage) DeadLetters(topic, source, exception string, n int) error {
	letters := records(topic, 0, slices.Repeat([][]byte{BadRecord}, n))
	for _, letter := range letters {
		letter.Headers = []kgo.RecordHeader{
			{Key: "kafka_dlt-original-topic", Value: []byte(source)},
			{Key: "kafka_dlt-exception-fqcn", Value: []byte("org.springframework.kafka.listener.ListenerExecutionFailedException")},
			{Key: "kafka_dlt-exception-cause-fqcn", Value: []byte(exception)},
			{Key: "kafka_dlt-exception-message", Value: []byte("cannot read " + string(BadRecord))},
		}
	}
	return k.ProduceRecords(letters...)
}

// StageFailedConnector leaves what a Connect worker does whose sink has met truncated JSON.
func (k *Kafka) StageFailedConnector() error {
	const status, bad = "connect-status", 120
	products := Orders(0, bad+9)
	products[bad] = TruncatedOrder
	return errors.Join(
		k.CreateTopic("products", 1, nil), k.Produce("products", 0, products...), k.Commit("connect-search", "products", 0, bad),
		k.CreateTopic(status, 5, nil), k.ProduceRecords(
			ConnectStatus(status, "status-connector-search", "RUNNING", ""), ConnectStatus(status, "status-task-search-0", "FAILED", ConverterTrace),
		))
}

// StageRenamedField leaves what a consumer does that drops the records of a producer's new release, and goes on.
func (k *Kafka) StageRenamedField() error {
	const old, all = 400, 800
	signups := make([][]byte, all)
	for i := range signups {
		signups[i] = fmt.Appendf(nil, `{"id":%d,%q:"user%d@example.com"}`, i, []string{"email", "mail"}[i/old], i)
	}
	return errors.Join(k.CreateTopic("signups", 1, nil), k.Produce("signups", 0, signups...), k.Commit("mailer", "signups", 0, all))
}
