// Package rabbitmq reads a cluster through the management API, and turns the answers into a snapshot.
package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// The time allowed for a list follows the time that lists took before, from a little more than the timeout for a brief answer up to this.
const maxListTimeout = 2 * time.Minute

func minListTimeout(brief time.Duration) time.Duration { return brief * 5 / 4 }

// Reader reads one cluster. Only one of its methods may run at a time.
type Reader struct {
	cfg         config.RabbitMQ
	api         *api
	listTimeout time.Duration
	topology    topologyCache
	plugin      plugin
	// These are from the latest reading.
	version snapshot.Version
	nodes   []string
	celery  map[snapshot.QueueID]celeryQueue
	streams streams
}

// New prepares a reader. It does not connect.
func New(cfg config.RabbitMQ) (*Reader, error) {
	a, err := newAPI(cfg)
	if err != nil {
		return nil, fmt.Errorf("RabbitMQ %s: %w", cfg.Name, err)
	}
	p, err := newPlugin(cfg)
	return &Reader{cfg: cfg, api: a, listTimeout: 2 * minListTimeout(cfg.Timeout), plugin: p}, err
}

// Address returns the root of the management API on the node that is being asked. It holds no credentials.
func (r *Reader) Address() string { return r.api.root().String() }

// Close releases the connections.
func (r *Reader) Close() {
	r.api.close()
	r.plugin.api.close()
}

// Read takes a snapshot with three requests, and four or five more when the topology is due.
// It keeps to one node for as long as that node answers. The cluster is down only if no node does.
func (r *Reader) Read(ctx context.Context) snapshot.RabbitMQ {
	var failures []snapshot.Problem
	for range r.api.roots {
		snap := r.readThroughOneNode(ctx)
		if snap.Up {
			for _, failure := range failures {
				failure.Optional = true
				snap.Problems = append(snap.Problems, failure)
			}
			if !seesMajority(snap.Members) {
				r.api.turnToNextNode() // this node may be the one that is cut off
			}
			return snap
		}
		failures = append(failures, snap.Problems...)
		r.api.turnToNextNode()
	}
	r.topology.expire()
	return snapshot.RabbitMQ{Health: snapshot.Health{At: time.Now(), Problems: failures}}
}

func (r *Reader) readThroughOneNode(ctx context.Context) snapshot.RabbitMQ {
	overview, err := r.readOverview(ctx)
	if err != nil {
		return r.down("the management API", err)
	}
	queues, err := r.readQueues(ctx, overview)
	if err != nil {
		return r.down("the list of queues", err)
	}
	snap := snapshot.RabbitMQ{
		Health:  snapshot.Health{At: time.Now(), Up: true, Problems: overview.problems()},
		Version: overview.version(),
		Queues:  queues,
	}
	// After the queues, so that the topology is never older than a setting that it is judged with.
	r.addTopology(ctx, &snap, overview.ObjectTotals.Exchanges)
	r.addNodes(ctx, &snap)
	if r.version, r.plugin.channels = snap.Version, nil; overview.DisableStats {
		if err := r.addWithoutStatistics(ctx, &snap, overview); err != nil {
			return r.down("the depths of the queues", err)
		}
	}
	haltMinorities(&snap)
	r.nodes, r.celery, r.streams = snap.NodeNames(), celeryQueues(snap.Queues), streamsAmong(snap.Queues)
	return snap
}

func (r *Reader) down(what string, err error) snapshot.RabbitMQ {
	if len(r.api.roots) > 1 {
		what += " at " + r.api.root().Host
	}
	return snapshot.RabbitMQ{Health: snapshot.Health{Problems: []snapshot.Problem{r.diagnose(what, err)}}}
}

type overview struct {
	Version      string                          `json:"rabbitmq_version"`
	LavinMQ      string                          `json:"lavinmq_version"`
	ClusterName  string                          `json:"cluster_name"`
	Node         string                          `json:"node"`
	RatesMode    string                          `json:"rates_mode"`
	DisableStats bool                            `json:"disable_stats"`
	ObjectTotals struct{ Exchanges, Queues int } `json:"object_totals"`
}

var (
	errNotRabbitMQ = errors.New("the answer is JSON, but not RabbitMQ's")
	errLavinMQ     = errors.New("this broker is LavinMQ, which is not supported")
)

func (r *Reader) readOverview(ctx context.Context) (overview, error) {
	ctx, cancel := context.WithTimeout(ctx, r.cfg.Timeout)
	defer cancel()
	var o overview
	err := r.api.get(ctx, "overview"+columns("rabbitmq_version lavinmq_version cluster_name node rates_mode disable_stats object_totals"), &o)
	if o.LavinMQ != "" {
		err = errLavinMQ
	} else if err == nil && o.Version == "" {
		err = errNotRabbitMQ
	}
	return o, err
}

func (o overview) version() (v snapshot.Version) {
	_, _ = fmt.Sscanf(o.Version, "%d.%d", &v.Major, &v.Minor) // a vendor's own numbering stays zero
	return v
}

func (o overview) problems() []snapshot.Problem {
	if o.RatesMode == "none" && !o.DisableStats {
		return []snapshot.Problem{{
			Kind: snapshot.Unavailable, What: "message counters",
			Cause: "message statistics are switched off on the broker (rates_mode is none), so loops and consumed dead letters go unseen",
			Fix:   "set management.rates_mode to basic",
		}}
	}
	return nil
}
