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

// maxChannels is how many of one queue's channels are read, each with a request of its own.
// A list of them would make the broker gather every channel of the virtual host.
const maxChannels = 100

type consumerDetails struct {
	Tag         string `json:"consumer_tag"`
	AckRequired bool   `json:"ack_required"`
	Prefetch    int64  `json:"prefetch_count"`
	// Timeout is a number of milliseconds, or a word if there is none.
	Timeout json.RawMessage `json:"consumer_timeout"`
	// Channel is empty for a new channel.
	Channel object `json:"channel_details"`
}

// Holders reads the channels through which a queue is consumed with acknowledgements.
// A channel has no figures if ctx ended first, or the user lacks the monitoring tag.
func (r *Reader) Holders(ctx context.Context, id snapshot.QueueID) (holders []snapshot.Holder, ok bool) {
	if r.plugin.channels != nil {
		return r.plugin.holders(ctx, id, r.celery[id])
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
	for _, name := range slices.Sorted(maps.Keys(byChannel))[:min(len(byChannel), maxChannels)] {
		h := byChannel[name]
		if slices.Contains(prefetches[name], 0) {
			h.Prefetch = 0
		}
		h.Figures = r.channelFigures(ctx, name, slices.Max(prefetches[name]))
		if f := h.Figures; f != nil && isCelery[name] && h.Prefetch == 0 && f.SharedPrefetch == 0 {
			f.SharedPrefetch = r.celery[id].prefetch(f.Held)
		}
		holders = append(holders, h)
	}
	return holders, true
}

// channelFigures returns nil if they cannot be read. prefetch is what the channel's consumer began with.
func (r *Reader) channelFigures(ctx context.Context, name string, prefetch int64) *snapshot.ChannelFigures {
	var c struct {
		Held     *int64                       `json:"messages_unacknowledged"`
		Prefetch int64                        `json:"prefetch_count"`
		Shared   int64                        `json:"global_prefetch_count"`
		Stats    struct{ Deliver, Ack int64 } `json:"message_stats"`
	}
	path := "channels/" + url.PathEscape(name) + columns("messages_unacknowledged prefetch_count global_prefetch_count message_stats.deliver message_stats.ack")
	if r.api.get(ctx, path, &c) != nil || c.Held == nil {
		return nil
	}
	return &snapshot.ChannelFigures{Held: *c.Held, Delivered: c.Stats.Deliver, Settled: c.Stats.Ack, SharedPrefetch: c.Shared, Widened: max(0, c.Prefetch-prefetch)}
}
