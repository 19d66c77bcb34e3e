package rabbitmq

import (
	"context"
	"encoding/json"
	"net/url"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

type rate struct{ Rate float64 }

// Detail reads what is too costly to ask of every queue.
func (r *Reader) Detail(ctx context.Context, id snapshot.QueueID) (snapshot.QueueDetail, *snapshot.Problem) {
	var detail snapshot.QueueDetail
	if r.plugin.channels != nil {
		if problem := r.addRates(ctx, id, &detail); problem != nil {
			return detail, problem
		}
	}
	ctx, cancel := context.WithTimeout(ctx, r.cfg.Timeout)
	defer cancel()
	if err := r.api.get(ctx, "policies/"+url.PathEscape(id.VHost), &detail.Policies); err != nil {
		return detail, new(r.diagnose("the policies", err))
	}
	if isDots(id.Name) || r.plugin.channels != nil {
		return detail, nil
	}
	var queue struct {
		Consumers []struct {
			Tag      string `json:"consumer_tag"`
			Prefetch int    `json:"prefetch_count"`
			Channel  object `json:"channel_details"`
		} `json:"consumer_details"`
		Stats struct {
			Deliver   rate `json:"deliver_get_details"`
			Redeliver rate `json:"redeliver_details"`
			Ack       rate `json:"ack_details"`
		} `json:"message_stats"`
	}
	if err := r.api.get(ctx, queuePath(id.VHost, id.Name)+columns("consumer_details message_stats"), &queue); err != nil {
		return detail, new(r.diagnose("the consumers of "+id.String(), err))
	}
	detail.DeliverRate, detail.RedeliverRate, detail.AckRate = queue.Stats.Deliver.Rate, queue.Stats.Redeliver.Rate, queue.Stats.Ack.Rate
	for _, c := range queue.Consumers {
		consumer := snapshot.Consumer{Tag: c.Tag, Prefetch: c.Prefetch}
		// A new channel has no details yet.
		_ = json.Unmarshal(c.Channel["connection_name"], &consumer.Connection)
		_ = json.Unmarshal(c.Channel["user"], &consumer.User)
		detail.Consumers = append(detail.Consumers, consumer)
	}
	return detail, nil
}
