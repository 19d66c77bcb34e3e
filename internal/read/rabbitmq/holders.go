package rabbitmq

import (
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

type consumerDetails struct {
	Tag         string `json:"consumer_tag"`
	AckRequired bool   `json:"ack_required"`
	Prefetch    int64  `json:"prefetch_count"`
	// Timeout is a number of milliseconds, or a word if there is none.
	Timeout json.RawMessage `json:"consumer_timeout"`
	// Channel is empty for a new channel.
	Channel object `json:"channel_details"`
}

// Holders reads the channels through which a queue is consumed with acknowledgements, and a stream's consumers over the stream protocol.
// A channel has no figures if ctx ended first, or the user lacks the monitoring tag.
func (r *Reader) Holders(ctx context.Context, id snapshot.QueueID) (holders []snapshot.Holder, ok bool) {
	if r.plugin.channels != nil {
		return r.plugin.holders(ctx, id, r.celery[id])
	}
	if hasDelivered, isStream := r.streams.hasDelivered[id]; isStream {
		if holders, ok = r.streamConsumers(ctx, id); !ok || !hasDelivered {
			return holders, ok
		}
	}
	var queue struct {
		Type      snapshot.QueueType
		Consumers []consumerDetails `json:"consumer_details"`
	}
	if isDots(id.Name) || r.api.get(ctx, queuePath(id.VHost, id.Name)+columns("type consumer_details"), &queue) != nil {
		return nil, false
	}
	prefetches, isCelery := map[string][]int64{}, map[string]bool{}
	byChannel := map[string]snapshot.Holder{}
	for _, c := range queue.Consumers {
		if name := fieldOrZero[string](c.Channel, "name"); name != "" && c.AckRequired {
			timeout, _ := strconv.Atoi(string(c.Timeout))
			if r.version.AtLeast(4, 3) && queue.Type != snapshot.Quorum {
				timeout = 0 // only quorum queues still have one
			}
			prefetches[name], isCelery[name] = append(prefetches[name], c.Prefetch), r.celery[id].found && kombuTag.MatchString(c.Tag)
			byChannel[name] = snapshot.Holder{
				Channel: name, Connection: fieldOrZero[string](c.Channel, "connection_name"), Host: fieldOrZero[string](c.Channel, "peer_host"),
				Prefetch: byChannel[name].Prefetch + c.Prefetch, Timeout: time.Duration(timeout) * time.Millisecond,
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byChannel))[:min(len(byChannel), snapshot.MostHolders)] {
		h := byChannel[name]
		if slices.Contains(prefetches[name], 0) {
			h.Prefetch = 0
		}
		h.Figures = r.channelFigures(ctx, name, slices.Max(prefetches[name]))
		if f := h.Figures; f != nil && isCelery[name] && h.Prefetch == 0 && f.SharedPrefetch == 0 {
			f.SharedPrefetch = r.celery[id].prefetch(f.Held)
		}
		if f := h.Figures; f != nil && f.Held > f.Widened && f.Held < h.Prefetch {
			f.Silent = r.isSilent(ctx, h.Connection)
		}
		holders = append(holders, h)
	}
	return holders, true
}

// channelFigures returns nil if they cannot be read. prefetch is what the channel's consumer began with.
func (r *Reader) channelFigures(ctx context.Context, name string, prefetch int64) *snapshot.ChannelFigures {
	var c struct {
		Held     *int64                                           `json:"messages_unacknowledged"`
		Prefetch int64                                            `json:"prefetch_count"`
		Shared   int64                                            `json:"global_prefetch_count"`
		Stats    struct{ Deliver, Redeliver, Ack, Publish int64 } `json:"message_stats"`
	}
	path := "channels/" + url.PathEscape(name) + columns("messages_unacknowledged prefetch_count global_prefetch_count message_stats.deliver message_stats.redeliver message_stats.ack message_stats.publish")
	if r.api.get(ctx, path, &c) != nil || c.Held == nil {
		return nil
	}
	return &snapshot.ChannelFigures{
		Held: *c.Held, Delivered: c.Stats.Deliver, Redelivered: c.Stats.Redeliver, Settled: c.Stats.Ack, Published: c.Stats.Publish,
		SharedPrefetch: c.Shared, Widened: max(0, c.Prefetch-prefetch),
	}
}

// isSilent reports whether a connection is known to have sent nothing for its whole heartbeat timeout.
func (r *Reader) isSilent(ctx context.Context, connection string) bool {
	var c struct {
		Heartbeat int64 `json:"timeout"` // seconds
		Received  struct {
			// Samples are the bytes so far, newest first. Their times are in milliseconds.
			Samples []struct{ Sample, Timestamp int64 }
		} `json:"recv_oct_details"`
	}
	path := "connections/" + url.PathEscape(connection) + columns("timeout recv_oct_details") + "&data_rates_age=600&data_rates_incr=5"
	if r.api.get(ctx, path, &c) != nil || c.Heartbeat == 0 {
		return false
	}
	for _, s := range c.Received.Samples {
		if newest := c.Received.Samples[0]; newest.Timestamp-s.Timestamp >= 1000*c.Heartbeat {
			return s.Sample > 0 && s.Sample == newest.Sample
		}
	}
	return false
}
