package lab

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Kafka is kfake: an in-process cluster that speaks the real protocol. It serves the demo, tests at scale, and
// faults that a real broker cannot be made to show. Where it differs from ApacheKafka, the real one is right.
type Kafka struct {
	*kfake.Cluster
	*Stage

	links []*link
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
	k.Cluster, k.Stage = cluster, newStage(cluster.ListenAddrs())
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
	k.closeClients()
	k.Cluster.Close()
}

// CreateTopic creates a topic inside the cluster, which is quicker than a request and needs no login.
func (k *Kafka) CreateTopic(topic string, partitions int32, configs map[string]string) error {
	return k.Cluster.CreateTopic(topic, partitions, configs)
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
