package rabbitmq

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Listeners says where the node that answers the management API takes AMQP connections.
type Listeners struct {
	// ClusterNames holds each name by which a node of this cluster may call it. It is empty if unknown.
	ClusterNames []string
	// Host is the one through which the management API was reached.
	Host string
	// Port and TLSPort are 0 if there is no such listener, or the user lacks the monitoring tag.
	Port, TLSPort int
}

// Listeners reads the AMQP ports. Call it after Read.
func (r *Reader) Listeners(ctx context.Context) (Listeners, *snapshot.Problem) {
	ctx, cancel := context.WithTimeout(ctx, r.cfg.Timeout)
	defer cancel()
	var answer struct {
		ClusterName  string `json:"cluster_name"`
		Node         string
		DisableStats bool `json:"disable_stats"`
		Listeners    []struct {
			Node, Protocol string
			Port           int
		}
	}
	if err := r.api.get(ctx, "overview"+columns("cluster_name node listeners disable_stats"), &answer); err != nil {
		return Listeners{}, new(r.diagnose("the listeners", err))
	}
	found := Listeners{ClusterNames: clusterNames(answer.ClusterName, answer.Node, r.nodes), Host: r.api.root().Hostname()}
	if answer.DisableStats {
		ports, _ := r.api.portsOf(ctx, r.api.root()) // with none, the user is asked to name the listener
		found.Port, found.TLSPort = ports.find(ctx, r.api.root(), "amqp", 5672, speaksAMQP), ports.find(ctx, r.api.root(), "amqp/ssl", 5671, nil)
	}
	for _, l := range answer.Listeners {
		switch {
		case l.Node != answer.Node:
		case l.Protocol == "amqp":
			found.Port = l.Port
		case l.Protocol == "amqp/ssl":
			found.TLSPort = l.Port
		}
	}
	return found, nil
}

// clusterNames takes the name that one node has given. Unless it has been set, each node makes up its own, from its node name and
// its machine's full host name. So if rabbit@a calls the cluster rabbit@a.example.com, then rabbit@b calls it rabbit@b.example.com.
func clusterNames(given, by string, nodes []string) []string {
	if given == "" {
		return nil
	}
	names, shared := []string{given}, 0
	for shared < min(len(given), len(by)) && given[shared] == by[shared] {
		shared++
	}
	for _, node := range nodes {
		if stem, alike := strings.CutSuffix(node, by[shared:]); alike && strings.Contains(by[:shared], "@") {
			names = append(names, stem+given[shared:])
		}
	}
	return names
}

// OtherProtocols returns those of a virtual host's present connections whose messages have fields that AMQP 0-9-1 lacks.
// A user without the monitoring tag sees only its own connections, and without the statistics the broker tells no protocol.
func (r *Reader) OtherProtocols(ctx context.Context, vhost string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, maxListTimeout)
	defer cancel()
	connections, err := getList[struct{ Protocol string }](ctx, r.api, "vhosts/"+url.PathEscape(vhost)+"/connections"+columns("protocol"))
	if err != nil {
		return nil, errors.New(plain(err))
	}
	var found []string
	for _, c := range connections {
		if name := strings.ReplaceAll(strings.TrimPrefix(c.Protocol, "Web "), "-", "."); (name == "AMQP 1.0" || name == "MQTT 5.0") && !slices.Contains(found, name) {
			found = append(found, name)
		}
	}
	return found, nil
}
