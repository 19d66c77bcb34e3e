package lab

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// RabbitMQCluster is three throw-away nodes. Each can be stopped, started and paused by itself.
type RabbitMQCluster struct {
	Nodes []*RabbitMQ
}

// NewRabbitMQCluster starts a cluster for one test. Each conf is a line of every node's rabbitmq.conf, also after a restart.
func NewRabbitMQCluster(t testing.TB, conf ...string) *RabbitMQCluster {
	t.Helper()
	Need(t, "rabbitmq-server")
	c := &RabbitMQCluster{}
	t.Cleanup(c.close)
	err := c.prepare(conf)
	if err == nil {
		err = c.start()
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// prepare gives the nodes one name server and one cookie, which lets them talk to each other.
func (c *RabbitMQCluster) prepare(conf []string) error {
	cookie := []byte(rand.Text())
	for i := range 3 {
		node, err := prepareRabbitMQ(fmt.Sprintf("rabbit-%d@localhost", i+1))
		if err != nil {
			return err
		}
		c.Nodes = append(c.Nodes, node)
		first := c.Nodes[0]
		node.epmdPort = first.epmdPort
		node.clusterConf = append([]string{
			"cluster_formation.peer_discovery_backend = classic_config",
			"cluster_formation.classic_config.nodes.1 = " + first.Name,
		}, conf...)
		if i > 0 {
			node.clusterConf = append(node.clusterConf, "cluster_formation.classic_config.nodes.2 = "+node.Name)
		}
		if err := os.WriteFile(filepath.Join(node.dir, ".erlang.cookie"), cookie, 0o400); err != nil {
			return err
		}
	}
	return c.Nodes[0].startEPMD()
}

// start lets the first node form the cluster, and the others join it.
func (c *RabbitMQCluster) start() error {
	if err := c.Nodes[0].Start(); err != nil {
		return err
	}
	errs := make([]error, len(c.Nodes)-1)
	var joining sync.WaitGroup
	for i, node := range c.Nodes[1:] {
		joining.Go(func() { errs[i] = node.Start() })
	}
	joining.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	var members []struct{ Name string }
	if err := c.Nodes[0].API(http.MethodGet, "nodes?columns=name", nil, &members); err != nil {
		return err
	}
	if len(members) != len(c.Nodes) {
		return fmt.Errorf("the RabbitMQ cluster formed with only %v", members)
	}
	return nil
}

// URLs is every node's management API with the administrator's credentials, as --rabbitmq.url takes them.
func (c *RabbitMQCluster) URLs() string {
	var urls []string
	for _, node := range c.Nodes {
		urls = append(urls, node.URL())
	}
	return strings.Join(urls, ",")
}

func (c *RabbitMQCluster) close() {
	for _, node := range c.Nodes {
		node.Close()
	}
}

// Through returns the same virtual host, reached through another node. A classic queue lives on the node
// that it is declared through, and a quorum queue's first leader does too.
func (v *VHost) Through(node *RabbitMQ) *VHost {
	v.t.Helper()
	other := &VHost{Name: v.Name, t: v.t, broker: node}
	Await(v.t, "the virtual host on "+node.Name, func() bool {
		conn, err := node.dial(v.Name)
		other.conn = conn
		return err == nil
	})
	v.t.Cleanup(other.disconnect)
	return other
}
