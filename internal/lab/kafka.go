package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// kafkaPatience bounds each step of staging, generously, for loaded machines.
const kafkaPatience = time.Minute

// Kafka is an in-process cluster that speaks the real protocol.
type Kafka struct {
	*kfake.Cluster
	// ClientOptions reach the cluster, for staging. Add TLS or SASL before the first use, if it needs them.
	ClientOptions []kgo.Opt

	links  []*link
	client func() (*kgo.Client, error)

	mu      sync.Mutex
	closers []func()
}

// ThreeBrokers is an option for StartKafka.
var ThreeBrokers = kfake.NumBrokers(3)

// StartKafka starts a cluster on loopback, with one broker unless the options ask for more.
func StartKafka(options ...kfake.Opt) (*Kafka, error) {
	k := &Kafka{}
	cluster, err := kfake.NewCluster(append([]kfake.Opt{
		kfake.NumBrokers(1), kfake.ListenFn(k.listen),
		kfake.GroupMinSessionTimeout(100 * time.Millisecond), kfake.GroupMaxSessionTimeout(estateSession),
	}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("start Kafka: %w", err)
	}
	k.Cluster = cluster
	k.ClientOptions = []kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...)}
	k.client = sync.OnceValues(func() (*kgo.Client, error) {
		client, err := k.newClient()
		if err == nil {
			k.onClose(client.Close)
		}
		return client, err
	})
	k.hideNewGroupsFromOldRequests()
	return k, nil
}

// Addr is the first broker's address.
func (k *Kafka) Addr() string { return k.ListenAddrs()[0] }

// Close stops the consumers that were started here, and then the cluster.
func (k *Kafka) Close() {
	for broker := range k.links {
		k.Heal(int32(broker))
	}
	k.mu.Lock()
	closers := k.closers
	k.closers = nil
	k.mu.Unlock()
	for _, closer := range slices.Backward(closers) {
		closer()
	}
	k.Cluster.Close()
}

func (k *Kafka) onClose(closer func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closers = append(k.closers, closer)
}

func (k *Kafka) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(k.ClientOptions, []kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(50 * time.Millisecond), kgo.ProducerLinger(0),
	}, options)...)
}

// Produce appends records with these values to a partition.
func (k *Kafka) Produce(topic string, partition int32, values ...[]byte) error {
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
func (k *Kafka) ProduceRecords(records ...*kgo.Record) error {
	client, err := k.client()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), kafkaPatience)
	defer cancel()
	return client.ProduceSync(ctx, records...).FirstErr()
}

// Recreate deletes a topic and creates it again, empty.
func (k *Kafka) Recreate(topic string, partitions int32) error {
	client, err := k.client()
	if err != nil {
		return err
	}
	client.PurgeTopicsFromClient(topic)
	return errors.Join(k.DeleteTopic(topic), k.CreateTopic(topic, partitions, nil))
}

// AddPartition gives a topic one more partition.
func (k *Kafka) AddPartition(topic string) error {
	client, err := k.client()
	if err != nil {
		return err
	}
	client.PurgeTopicsFromClient(topic)
	return k.Admin(func(ctx context.Context, admin *kadm.Client) error {
		_, err := admin.CreatePartitions(ctx, 1, topic)
		return err
	})
}

// Requests counts what a cluster is asked.
type Requests struct{ All, ListGroups, ListOffsets, Fetch atomic.Int64 }

// CountRequests counts the requests from now on.
func (k *Kafka) CountRequests() *Requests {
	var n Requests
	byKind := map[kmsg.Key]*atomic.Int64{kmsg.ListGroups: &n.ListGroups, kmsg.ListOffsets: &n.ListOffsets, kmsg.Fetch: &n.Fetch}
	k.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		n.All.Add(1)
		if count := byKind[kmsg.Key(req.Key())]; count != nil {
			count.Add(1)
		}
		return nil, nil, false
	})
	return &n
}

// Admin runs one administrative step.
func (k *Kafka) Admin(step func(context.Context, *kadm.Client) error) error {
	client, err := k.client()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), kafkaPatience)
	defer cancel()
	return step(ctx, kadm.NewClient(client))
}

// Commit sets an offset of a group that has no members, as a consumer that uses assign() does.
func (k *Kafka) Commit(group, topic string, partition int32, offset int64) error {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, offset, -1)
	return k.Admin(func(ctx context.Context, admin *kadm.Client) error {
		return admin.CommitAllOffsets(ctx, group, offsets)
	})
}

// Transact writes the values in a transaction of their own, and leaves it open until end is called.
func (k *Kafka) Transact(topic string, partition int32, values ...[]byte) (end func(commit bool) error, err error) {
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

// hideNewGroupsFromOldRequests makes the classic DescribeGroups fail on a KIP-848 group, as on a real broker.
func (k *Kafka) hideNewGroupsFromOldRequests() {
	modern := map[string]bool{} // control functions run one at a time
	k.ControlKey(kmsg.ConsumerGroupHeartbeat.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if heartbeat, ok := req.(*kmsg.ConsumerGroupHeartbeatRequest); ok {
			modern[heartbeat.Group] = true
		}
		return nil, nil, false
	})
	k.ControlKey(kmsg.DescribeGroups.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		describe, ok := req.(*kmsg.DescribeGroupsRequest)
		if !ok || !slices.ContainsFunc(describe.Groups, func(name string) bool { return modern[name] }) {
			return nil, nil, false
		}
		k.KeepControl()
		resp := &kmsg.DescribeGroupsResponse{Version: describe.Version}
		for _, name := range describe.Groups {
			resp.Groups = append(resp.Groups, kmsg.DescribeGroupsResponseGroup{Group: name, State: "Dead", ErrorCode: kerr.GroupIDNotFound.Code})
		}
		return resp, nil, true
	})
}
