package lab

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// ApacheSetup says what kind of Apache Kafka to start.
type ApacheSetup struct {
	// Nodes is 1 if left out. Each node is a broker and a controller, and every topic has a replica on each.
	Nodes int
	// Properties are further lines of server.properties. They win over the lab's own.
	Properties []string
	// Secure adds a listener with TLS and SCRAM, and turns ACLs on. See ApacheSecurity.
	Secure *ApacheSecurity
}

// ApacheKafka is a real Apache Kafka cluster in KRaft mode. Its nodes are numbered from 0.
type ApacheKafka struct {
	*Stage

	dir   string
	setup ApacheSetup
	nodes []*apacheNode
}

type apacheNode struct {
	plainAddr, secureAddr, controllerAddr string
	propertiesFile                        string
	process                               *tether
}

// NeedApacheKafka is Need for Apache Kafka.
func NeedApacheKafka(t testing.TB) {
	t.Helper()
	Need(t, "kafka-server-start.sh")
}

// NewApacheKafka starts a cluster for one test.
func NewApacheKafka(t testing.TB, setup ApacheSetup) *ApacheKafka {
	t.Helper()
	NeedApacheKafka(t)
	k, err := StartApacheKafka(setup)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(k.Close)
	return k
}

// StartApacheKafka starts the Kafka on the PATH, for tests that share it. The caller closes it.
func StartApacheKafka(setup ApacheSetup) (*ApacheKafka, error) {
	dir, err := os.MkdirTemp("", "poisonwatch-kafka-")
	if err != nil {
		return nil, err
	}
	k := &ApacheKafka{dir: dir, setup: setup}
	for range cmp.Or(setup.Nodes, 1) {
		node := &apacheNode{}
		for _, addr := range []*string{&node.plainAddr, &node.secureAddr, &node.controllerAddr} {
			port, err := FreePort()
			if err != nil {
				return nil, errors.Join(err, os.RemoveAll(dir))
			}
			*addr = "127.0.0.1:" + port
		}
		k.nodes = append(k.nodes, node)
	}
	k.Stage = newStage(k.Addrs())

	var starting errgroup.Group
	clusterID := base64.RawURLEncoding.EncodeToString([]byte("poisonwatch-" + dir[len(dir)-4:]))
	for id := range k.nodes {
		starting.Go(func() error {
			if err := k.format(id, clusterID); err != nil {
				return err
			}
			return k.Start(int32(id))
		})
	}
	if err := cmp.Or(starting.Wait(), k.awaitCoordinator()); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

// properties differ from Kafka's defaults only where a small cluster on loopback needs it.
func (k *ApacheKafka) properties(id int) []string {
	var voters []string
	for id, node := range k.nodes {
		voters = append(voters, fmt.Sprintf("%d@%s", id, node.controllerAddr))
	}
	node, replicas := k.nodes[id], len(k.nodes)
	listeners, majority := "PLAINTEXT://"+node.plainAddr, replicas/2+1
	if k.setup.Secure != nil {
		listeners += ",SASL_SSL://" + node.secureAddr
	}
	lines := []string{
		"process.roles=broker,controller",
		fmt.Sprint("node.id=", id),
		"controller.quorum.voters=" + strings.Join(voters, ","),
		"controller.listener.names=CONTROLLER",
		"listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL",
		"listeners=" + listeners + ",CONTROLLER://" + node.controllerAddr,
		"advertised.listeners=" + listeners,
		"log.dirs=" + filepath.Join(k.dir, fmt.Sprint("data-", id)),
		"log.cleaner.dedupe.buffer.size=4194304",
		fmt.Sprint("default.replication.factor=", replicas),
		fmt.Sprint("min.insync.replicas=", majority),
		fmt.Sprint("transaction.state.log.min.isr=", majority),
		fmt.Sprint("share.coordinator.state.topic.min.isr=", majority),
	}
	for _, internalTopic := range []string{"offsets.topic", "transaction.state.log", "share.coordinator.state.topic"} {
		lines = append(lines, internalTopic+".num.partitions=5", fmt.Sprint(internalTopic, ".replication.factor=", replicas))
	}
	return slices.Concat(lines, k.setup.Secure.properties(), k.setup.Properties)
}

func (k *ApacheKafka) format(id int, clusterID string) error {
	file := filepath.Join(k.dir, fmt.Sprintf("server-%d.properties", id))
	k.nodes[id].propertiesFile = file
	if err := os.WriteFile(file, []byte(strings.Join(k.properties(id), "\n")+"\n"), 0o600); err != nil {
		return err
	}
	args := append([]string{"format", "--cluster-id", clusterID, "--config", file}, k.setup.Secure.formatArgs()...)
	if out, err := exec.Command("kafka-storage.sh", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("format Kafka's storage: %w\n%s", err, out)
	}
	return nil
}

// Start starts stopped nodes again, with their data and ports, and returns once each serves clients.
// Give them together if the cluster has no majority without them.
func (k *ApacheKafka) Start(nodes ...int32) (err error) {
	for _, id := range nodes {
		if k.nodes[id].process, err = startTethered(os.Environ(), "kafka-server-start.sh", k.nodes[id].propertiesFile); err != nil {
			return err
		}
	}
	for _, id := range nodes {
		if err := k.nodes[id].awaitReady(id); err != nil {
			return err
		}
	}
	return nil
}

func (n *apacheNode) awaitReady(id int32) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(n.plainAddr))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	isSelf := func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == id }
	for {
		if metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client.SeedBrokers()[0]); err == nil && slices.ContainsFunc(metadata.Brokers, isSelf) {
			return nil
		}
		select {
		case <-n.process.done:
			return fmt.Errorf("Kafka node %d ended while starting:\n%s", id, &n.process.output)
		case <-ctx.Done():
			n.process.stop()
			return fmt.Errorf("Kafka node %d did not start in time:\n%s", id, &n.process.output)
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// awaitCoordinator makes the cluster create its offsets topic, which a cluster in use has had for long.
func (k *ApacheKafka) awaitCoordinator() error {
	return k.await("a group coordinator", func(ctx context.Context, admin *kadm.Client) bool {
		_, err := admin.FetchOffsets(ctx, "no-such-group")
		return err == nil
	})
}

// Stop shuts a node down gracefully, and keeps its data.
func (k *ApacheKafka) Stop(node int32) {
	process := k.nodes[node].process
	process.signal("TERM")
	<-process.done
}

// Kill ends a node as kill -9 does, and keeps its data.
func (k *ApacheKafka) Kill(node int32) { k.nodes[node].process.stop() }

// Pause freezes a node's process. Its connections stay open, and it answers nothing until Resume.
func (k *ApacheKafka) Pause(node int32) { k.nodes[node].process.signal("STOP") }

// Resume thaws a paused node.
func (k *ApacheKafka) Resume(node int32) { k.nodes[node].process.signal("CONT") }

// Close stops the clients that were started here, ends the cluster and removes its data.
func (k *ApacheKafka) Close() {
	k.closeClients()
	for _, node := range k.nodes {
		node.process.stop()
	}
	_ = os.RemoveAll(k.dir)
}

// Addr is the first node's plaintext address.
func (k *ApacheKafka) Addr() string { return k.nodes[0].plainAddr }

// Addrs holds each node's plaintext address.
func (k *ApacheKafka) Addrs() []string {
	addrs := make([]string, len(k.nodes))
	for id, node := range k.nodes {
		addrs[id] = node.plainAddr
	}
	return addrs
}

// Shell runs a command line that may use Kafka's tools, such as kafka-consumer-groups.sh.
func (k *ApacheKafka) Shell(ctx context.Context, line string) (string, error) {
	out, err := exec.CommandContext(ctx, "sh", "-c", line).CombinedOutput()
	if err != nil {
		return string(out), fmt.Errorf("%s: %w\n%s", line, err, out)
	}
	return string(out), nil
}
