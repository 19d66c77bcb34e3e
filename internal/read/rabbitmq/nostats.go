package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	promconfig "github.com/prometheus/common/config"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// searchEvery spaces the searches among a node's ports, each of which leaves a line in its log.
const searchEvery = 5 * time.Minute

// switchOnStatistics must outrank the file by which RabbitMQ's plain image switches them off.
const switchOnStatistics = "set management_agent.disable_metrics_collector = false and management.disable_stats = false " +
	"in a file that sorts last in conf.d, such as 99-statistics.conf, and restart each node"

// plugin stands in for the management statistics where those are switched off. Depths then come from the management API's
// totals, and all else from rabbitmq_prometheus. Each node counts only its own channels, so the counters are known only if every running node answers.
type plugin struct {
	// api has the cluster's TLS settings, but not its login.
	api       *api
	endpoints []endpoint
	// leftOver holds the counters of deleted queues. The broker keeps them for some minutes, and a namesake would inherit them.
	leftOver map[snapshot.QueueID]snapshot.Counters
	// counters are those of the latest reading, and nil if it had none.
	counters map[snapshot.QueueID]snapshot.Counters
	readAt   time.Time
	overview overview
	members  map[string]snapshot.NodeState
	// channels holds those of the virtual hosts that have been looked into since then. It is nil while the statistics are on.
	channels map[string]map[string]*channelMetrics
}

type endpoint struct {
	// address is nil until it has been found, on the host of root.
	address, root *url.URL
	searchedAt    time.Time
	// node is the one that answered last.
	node string
}

func newPlugin(cfg config.RabbitMQ) (p plugin, err error) {
	anonymous := cfg
	anonymous.HTTP = promconfig.HTTPClientConfig{TLSConfig: cfg.HTTP.TLSConfig, ProxyConfig: cfg.HTTP.ProxyConfig}
	if p.api, err = newAPI(anonymous); err != nil {
		return p, err
	}
	for _, address := range cfg.MetricsURLs {
		p.endpoints = append(p.endpoints, endpoint{address: address})
	}
	if len(p.endpoints) == 0 {
		for _, root := range p.api.roots {
			p.endpoints = append(p.endpoints, endpoint{root: root})
		}
	}
	return p, nil
}

var errNoPlugin = errors.New("rabbitmq_prometheus was not found")

// addWithoutStatistics fills in what the list of queues and that of the nodes lack.
func (r *Reader) addWithoutStatistics(ctx context.Context, snap *snapshot.RabbitMQ, o overview) error {
	ctx, cancel := context.WithTimeout(ctx, 2*r.listTimeout)
	defer cancel()
	totals, err := getList[listedQueue](ctx, r.api,
		"queues"+columns("vhost name messages messages_ready messages_unacknowledged")+"&disable_stats=true&enable_queue_totals=true")
	if err != nil {
		return err
	}
	depths := make(map[snapshot.QueueID]*snapshot.Depth, len(totals))
	for i := range totals {
		if l := &totals[i]; l.Messages != nil {
			depths[snapshot.QueueID{VHost: l.VHost, Name: l.Name}] = l.depth()
		}
	}
	p := &r.plugin
	snap.At, p.overview, p.members = time.Now(), o, snap.Members
	p.channels = map[string]map[string]*channelMetrics{}
	nodes, problem := r.readNodeMetrics(ctx)
	if problem != nil {
		snap.Problems = append(snap.Problems, *problem)
	}
	p.forgetDeleted(snap.Queues)
	for i := range snap.Queues {
		if q := &snap.Queues[i]; q.Halted == "" {
			p.fill(q, depths[q.QueueID], nodes[q.Node])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		m := nodes[name]
		if snap.Members[name].Running {
			snap.Members[name] = snapshot.NodeState{Running: true, Uptime: time.Duration(m.uptime) * time.Second}
		}
		if m.diskLimit > 0 && m.diskFree > 0 {
			snap.Nodes = append(snap.Nodes, snapshot.Node{
				Name: name, DiskFree: m.diskFree, DiskFreeLimit: m.diskLimit, DiskAlarm: m.diskFree < m.diskLimit, MemoryAlarm: m.memoryLimit > 0 && m.memory > m.memoryLimit,
			})
		}
	}
	return nil
}

// fill takes a queue's totals, and the metrics of its leader if that has answered.
func (p *plugin) fill(q *snapshot.Queue, depth *snapshot.Depth, leader *nodeMetrics) {
	if depth != nil && (q.Arguments.DeadLetterStrategy != nil || q.Policy != nil && q.Policy.DeadLetterStrategy != nil) {
		depth.HeldDeadLetters = depth.Withheld // the totals have no figure of their own for those
	}
	if leader == nil {
		q.Depth, q.ConsumersUnread = depth, true
		return
	}
	m := leader.queues[q.QueueID]
	if m == nil || m.messages == nil || m.consumers == nil {
		return // it is new, or has a new leader
	}
	q.Depth, q.BodyBytes = cmp.Or(depth, &snapshot.Depth{Messages: *m.messages}), m.bodyBytes // a stream has no totals
	q.Depth.Consumers = *m.consumers
	if q.BodyBytes != nil && *m.messages != q.Depth.Messages { // the totals are some seconds fresher
		if q.BodyBytes = nil; *m.messages > 0 {
			q.BodyBytes = new(int64(float64(*m.bodyBytes) / float64(*m.messages) * float64(q.Depth.Messages)))
		}
	}
	if p.counters != nil {
		q.Counters = new(p.counters[q.QueueID].Minus(p.leftOver[q.QueueID]))
	}
}

func (p *plugin) forgetDeleted(listed []snapshot.Queue) {
	if p.counters == nil {
		return
	}
	leftOver := maps.Clone(p.counters)
	for i := range listed {
		id := listed[i].QueueID
		old, inherited := p.leftOver[id]
		since := p.counters[id].Minus(old)
		if delete(leftOver, id); inherited && min(since.Published, since.Delivered, since.Fetched, since.Redelivered, since.Settled) >= 0 {
			leftOver[id] = old
		}
	}
	p.leftOver = leftOver
}

// readNodeMetrics asks all endpoints at once. It sums their counters, or says why they are unknown.
func (r *Reader) readNodeMetrics(ctx context.Context) (map[string]*nodeMetrics, *snapshot.Problem) {
	p := &r.plugin
	answers, failures := make([]*nodeMetrics, len(p.endpoints)), make([]error, len(p.endpoints))
	var asking sync.WaitGroup
	for i := range p.endpoints {
		if member, known := p.members[p.endpoints[i].node]; !known || member.Running {
			asking.Go(func() { answers[i], failures[i] = r.ask(ctx, &p.endpoints[i]) })
		}
	}
	asking.Wait()
	nodes := map[string]*nodeMetrics{}
	for _, m := range answers {
		if m != nil {
			nodes[m.node] = m
		}
	}
	p.counters, p.readAt = nil, time.Now()
	if problem := r.whyNoCounters(nodes, failures); problem != nil {
		problem.What = "consumers and message counters, without which stalls and loops go unseen"
		problem.Cause = "the management statistics are switched off, and " + problem.Cause
		return nodes, problem
	}
	p.counters = map[snapshot.QueueID]snapshot.Counters{}
	for _, m := range nodes {
		for id, q := range m.queues {
			p.counters[id] = p.counters[id].Plus(q.counters)
		}
	}
	return nodes, nil
}

func (r *Reader) ask(ctx context.Context, e *endpoint) (*nodeMetrics, error) {
	if e.address == nil {
		if err := r.findEndpoint(ctx, e); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, r.listTimeout)
	defer cancel()
	m, err := r.plugin.api.scrape(ctx, e.address)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", e.address.Host, plain(err))
	}
	// Unless it is set, each node has its own name for the cluster.
	o, members := r.plugin.overview, r.plugin.members
	if _, isMember := members[m.node]; members != nil && !isMember || m.node == o.Node && m.cluster != o.ClusterName {
		return nil, fmt.Errorf("%s is the node %q of another cluster", e.address.Host, m.node)
	}
	e.node = m.node
	return m, nil
}

func (r *Reader) findEndpoint(ctx context.Context, e *endpoint) error {
	ctx, cancel := context.WithTimeout(ctx, r.cfg.Timeout)
	defer cancel()
	ports, err := r.api.portsOf(ctx, e.root)
	if err != nil {
		return fmt.Errorf("%s: %s", e.root.Host, plain(err))
	}
	maySearch := time.Since(e.searchedAt) > searchEvery
	for _, usual := range []struct {
		scheme string
		port   int
	}{{"http", 15692}, {"https", 15691}} {
		at := func(host string) *url.URL { return &url.URL{Scheme: usual.scheme, Host: host, Path: "/metrics"} }
		speaks := func(ctx context.Context, host string) bool {
			_, err := r.plugin.api.scrape(ctx, at(host))
			return err == nil
		}
		if !maySearch {
			speaks = nil
		} else if slices.Contains(ports.Protocols, usual.scheme+"/prometheus") {
			e.searchedAt = time.Now()
		}
		if port := ports.find(ctx, e.root, usual.scheme+"/prometheus", usual.port, speaks); port != 0 {
			e.address = at(onPort(e.root, port))
			return nil
		}
	}
	return fmt.Errorf("%s: %w", e.root.Hostname(), errNoPlugin)
}

func (r *Reader) whyNoCounters(nodes map[string]*nodeMetrics, failures []error) *snapshot.Problem {
	p := &r.plugin
	var silent []string
	hasDeliveries := p.overview.version().AtLeast(4, 2)
	for name, member := range p.members {
		if m := nodes[name]; m != nil {
			hasDeliveries = hasDeliveries || m.hasDeliveries
		} else if member.Running {
			silent = append(silent, name)
		}
	}
	switch failure := cmp.Or(failures...); {
	case !p.overview.version().AtLeast(4, 0) || len(silent) == 0 && p.members != nil && !hasDeliveries:
		return new(problem(snapshot.Unavailable, "this release shows no counters for each queue without them", switchOnStatistics))
	case p.members == nil:
		return new(problem(snapshot.Unavailable, "the nodes, each of which has its own counters, could not be listed", "rabbitmqctl set_user_tags "+r.user()+" monitoring"))
	case len(silent) > 0:
		slices.Sort(silent)
		cause, fix := "rabbitmq_prometheus was not read on "+strings.Join(silent, ", "), "give each node's own endpoint with --rabbitmq.metrics-url, as in http://rabbitmq-1:15692"
		if failure != nil {
			cause += " (" + failure.Error() + ")"
		}
		if errors.Is(failure, errNoPlugin) {
			fix = "run rabbitmq-plugins enable rabbitmq_prometheus on each node. If it is on, " + fix
		}
		return new(problem(snapshot.Unavailable, cause, fix))
	}
	return nil
}

// addRates measures a queue's rates from the latest reading on, since the broker keeps none.
func (r *Reader) addRates(ctx context.Context, id snapshot.QueueID, detail *snapshot.QueueDetail) *snapshot.Problem {
	p := &r.plugin
	before, since := p.counters[id], p.readAt
	if before.Delivered == 0 {
		return nil
	}
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(since.Add(snapshot.StatisticsSkew))):
	}
	if _, problem := r.readNodeMetrics(ctx); problem != nil {
		return problem
	}
	grown, seconds := p.counters[id].Minus(before), p.readAt.Sub(since).Seconds()
	perSecond := func(n int64) float64 { return float64(max(0, n)) / seconds }
	detail.DeliverRate, detail.RedeliverRate, detail.AckRate = perSecond(grown.Delivered), perSecond(grown.Redelivered), perSecond(grown.Settled)
	return nil
}
