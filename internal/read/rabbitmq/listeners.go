package rabbitmq

import (
	"context"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Listeners says where the node that answers the management API takes AMQP connections.
type Listeners struct {
	ClusterName string
	// Host is the one through which the management API was reached.
	Host string
	// Port and TLSPort are 0 if there is no such listener, or the user lacks the monitoring tag.
	Port, TLSPort int
}

// Listeners reads the AMQP ports.
func (r *Reader) Listeners(ctx context.Context) (Listeners, *snapshot.Problem) {
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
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
	found := Listeners{ClusterName: answer.ClusterName, Host: r.api.root().Hostname()}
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
