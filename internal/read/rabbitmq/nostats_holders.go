package rabbitmq

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// channelMetrics is what rabbitmq_prometheus says of one channel. It knows the channel only by its process, and not its connection.
type channelMetrics struct {
	snapshot.ChannelFigures
	prefetch, consumers int64
	queues              []string
}

var channelSeries = map[string]func(c *channelMetrics, n int64){
	"channel_consumers":                    func(c *channelMetrics, n int64) { c.consumers = n },
	"channel_messages_unacked":             func(c *channelMetrics, n int64) { c.Held = n },
	"consumer_prefetch":                    func(c *channelMetrics, n int64) { c.prefetch = n },
	"channel_messages_delivered_ack_total": func(c *channelMetrics, n int64) { c.Delivered += n },
	"channel_messages_redelivered_total":   func(c *channelMetrics, n int64) { c.Redelivered += n },
	"channel_messages_acked_total":         func(c *channelMetrics, n int64) { c.Settled += n },
}

// holders asks each node for its channels, once for each virtual host and poll.
func (p *plugin) holders(ctx context.Context, id snapshot.QueueID, celery celeryQueue) (holders []snapshot.Holder, ok bool) {
	if _, asked := p.channels[id.VHost]; !asked {
		p.channels[id.VHost] = p.readChannels(ctx, id.VHost)
	}
	channels := p.channels[id.VHost]
	for _, name := range slices.Sorted(maps.Keys(channels)) {
		c := channels[name]
		if c.consumers == 0 || !slices.Contains(c.queues, id.Name) {
			continue
		}
		h, figures := snapshot.Holder{Channel: name}, c.ChannelFigures
		switch hasRoom := c.Held > 0 && c.Held < c.prefetch; {
		case hasRoom && celery.found && !celery.hasReady:
			figures.SharedPrefetch, h.Figures = c.prefetch, &figures
		case hasRoom: // the prefetch is the channel's latest, and may have been raised for delayed tasks
		case c.Held > 0 && c.prefetch == 0 && celery.found: // it may have a shared one, and nothing tells whether it is the worker
		default:
			h.Prefetch, h.Figures = c.prefetch, &figures
		}
		holders = append(holders, h)
	}
	return holders, channels != nil
}

// readChannels returns nil unless every running node has answered.
func (p *plugin) readChannels(ctx context.Context, vhost string) map[string]*channelMetrics {
	channels, unread := map[string]*channelMetrics{}, maps.Clone(p.members)
	maps.DeleteFunc(unread, func(_ string, member snapshot.NodeState) bool { return !member.Running })
	isWanted := func(name string) bool { return channelSeries[name] != nil }
	for _, e := range p.endpoints {
		if !unread[e.node].Running {
			continue
		}
		families, err := p.api.families(ctx, e.address, "family=channel_metrics&family=channel_queue_metrics&vhost="+url.QueryEscape(vhost), isWanted)
		if err != nil {
			return nil
		}
		node := labelOf(families[identitySeries].Metric[0], "rabbitmq_node")
		delete(unread, node)
		for series, note := range channelSeries {
			for _, sample := range families[detailed+series].GetMetric() {
				name := node + labelOf(sample, "channel")
				if channels[name] == nil {
					channels[name] = &channelMetrics{}
				}
				c, n := channels[name], int64(sample.GetUntyped().GetValue())
				if note(c, n); series == "channel_messages_delivered_ack_total" && n > 0 && labelOf(sample, "vhost") == vhost {
					c.queues = append(c.queues, labelOf(sample, "queue"))
				}
			}
		}
	}
	if len(unread) > 0 || p.members == nil {
		return nil
	}
	return channels
}
