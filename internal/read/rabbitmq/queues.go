package rabbitmq

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

var queueColumns = columns(`vhost name type node state members online exclusive auto_delete
	arguments effective_policy_definition policy operator_policy delivery_limit
	messages messages_ready messages_unacknowledged messages_dlx messages_persistent message_bytes consumers
	message_stats.publish message_stats.deliver_get message_stats.get message_stats.redeliver
	message_stats.ack message_stats.deliver_no_ack message_stats.get_no_ack`)

// mqttQoS0 is listed as a queue, but holds no message and never has figures.
const mqttQoS0 = "rabbit_mqtt_qos0_queue"

// maxUnnarrowedQueues keeps a list with all its columns to about 25 MB.
const maxUnnarrowedQueues = 20_000

// queuesPath names the columns only where that pays. From 3.13 on, a broker that is asked for
// columns first gathers every queue's detailed statistics, and takes a third longer than for the plain list.
func queuesPath(o overview) string {
	if o.version().AtLeast(3, 13) && o.ObjectTotals.Queues <= maxUnnarrowedQueues {
		return "queues"
	}
	return "queues" + queueColumns
}

type listedQueue struct {
	VHost, Name, Node, State string
	Type                     snapshot.QueueType
	Members, Online          []string
	Exclusive                bool
	AutoDelete               bool `json:"auto_delete"`

	Arguments      object
	Definition     *object `json:"effective_policy_definition"`
	Policy         string
	OperatorPolicy string          `json:"operator_policy"`
	DeliveryLimit  json.RawMessage `json:"delivery_limit"`

	Messages   *int64
	Ready      *int64 `json:"messages_ready"`
	Persistent *int64 `json:"messages_persistent"`
	Held       int64  `json:"messages_dlx"`
	Unacked    int64  `json:"messages_unacknowledged"`
	Bytes      *int64 `json:"message_bytes"`
	Consumers  *int64
	Stats      struct {
		Publish, Get, Redeliver, Ack int64
		DeliverGet                   int64 `json:"deliver_get"`
		DeliverNoAck                 int64 `json:"deliver_no_ack"`
		GetNoAck                     int64 `json:"get_no_ack"`
	} `json:"message_stats"`
}

// readQueues asks for one list: the broker builds it whole for every page, so paging only costs more.
func (r *Reader) readQueues(ctx context.Context, o overview) ([]snapshot.Queue, error) {
	ctx, cancel := context.WithTimeout(ctx, r.listTimeout)
	defer cancel()
	start := time.Now()
	list, err := getList[listedQueue](ctx, r.api, queuesPath(o))
	r.listTimeout = max(min(3*time.Since(start), maxListTimeout), minListTimeout(r.cfg.Timeout))
	if err != nil {
		return nil, err
	}
	counted := o.RatesMode != "none" && !o.DisableStats
	queues := make([]snapshot.Queue, 0, len(list))
	// JSON cannot carry bad UTF-8, so two such names may arrive as one.
	seen := make(map[snapshot.QueueID]bool, len(list))
	for i := range list {
		if q := list[i].observed(counted); !seen[q.QueueID] && q.Type != mqttQoS0 {
			seen[q.QueueID], q.NoDeliveryLimit = true, list[i].hasNoDeliveryLimit(q, o.version())
			queues = append(queues, q)
		}
	}
	return queues, nil
}

// hasNoDeliveryLimit takes the broker's word from 4.0 on. Before that, any limit deletes, and -1 does so at the first return.
func (l *listedQueue) hasNoDeliveryLimit(q snapshot.Queue, broker snapshot.Version) bool {
	if q.Type != snapshot.Quorum || q.Policy == nil {
		return false
	}
	if broker.Major == 3 {
		return q.Arguments.DeliveryLimit == nil && q.Policy.DeliveryLimit == nil
	}
	return slices.Contains([]string{`"unlimited"`, "-1"}, string(l.DeliveryLimit)) && broker.Major > 3 && *cmp.Or(q.Policy.DeliveryLimit, new(int64(-1))) < 0
}

// A queue that has only just been declared has no state on 3.10.
var runningStates = []string{"", "running", "idle", "live", "flow", "syncing"}

func (l *listedQueue) observed(counted bool) snapshot.Queue {
	q := snapshot.Queue{
		QueueID: snapshot.QueueID{VHost: l.VHost, Name: l.Name},
		Type:    l.Type, Node: l.Node, Exclusive: l.Exclusive, AutoDelete: l.AutoDelete,
		Arguments:            settings(l.Arguments, "x-"),
		SingleActiveConsumer: fieldOrZero[bool](l.Arguments, "x-single-active-consumer"),
		PolicyName:           l.Policy, OperatorPolicyName: l.OperatorPolicy, Members: l.Members,
	}
	if !slices.Contains(runningStates, l.State) {
		q.Halted, q.Online = l.State, l.Online // its "messages": 0 is not true
		if len(q.Members) == 0 {
			q.Members = []string{l.Node}
		}
		return q
	}
	if l.Definition != nil {
		q.Policy = new(settings(*l.Definition, ""))
	}
	// For a few seconds after a quorum queue has changed its leader, it shows a false 0 messages, and no consumer count.
	if l.Messages == nil || *l.Messages == 0 && l.Consumers == nil && l.Type == snapshot.Quorum {
		return q
	}
	q.Depth = l.depth()
	q.BodyBytes = l.Bytes
	if s := l.Stats; counted { // beside a depth, an absent counter is zero
		q.Counters = &snapshot.Counters{
			Published: s.Publish, Delivered: s.DeliverGet, Fetched: s.Get + s.GetNoAck, Redelivered: s.Redeliver,
			Settled: s.Ack + s.DeliverNoAck + s.GetNoAck,
		}
	}
	return q
}

func (l *listedQueue) depth() *snapshot.Depth {
	d := &snapshot.Depth{Messages: *l.Messages, Unacked: l.Unacked, HeldDeadLetters: l.Held, Withheld: l.Held}
	if l.Ready != nil {
		d.Withheld = max(0, d.Messages-*l.Ready-d.Unacked)
	}
	if l.Consumers != nil {
		d.Consumers = *l.Consumers
	}
	// When a quorum queue's old leader comes back, the API adds its last depth to the new leader's, for a minute or more.
	// All of a quorum queue's messages are persistent, and that figure comes from one node only.
	if l.Type == snapshot.Quorum && l.Persistent != nil && *l.Persistent < d.Messages {
		d.Messages, d.Unacked = *l.Persistent, min(d.Unacked, *l.Persistent)
	}
	return d
}

func settings(o object, prefix string) snapshot.QueueSettings {
	return snapshot.QueueSettings{
		MaxLength:          field[int64](o, prefix+"max-length"),
		MaxLengthBytes:     field[int64](o, prefix+"max-length-bytes"),
		MessageTTL:         field[int64](o, prefix+"message-ttl"),
		Expires:            field[int64](o, prefix+"expires"),
		DeliveryLimit:      field[int64](o, prefix+"delivery-limit"),
		MaxAge:             field[string](o, prefix+"max-age"),
		Overflow:           field[string](o, prefix+"overflow"),
		DeadLetterExchange: field[string](o, prefix+"dead-letter-exchange"),
		DeadLetterKey:      field[string](o, prefix+"dead-letter-routing-key"),
		DeadLetterStrategy: field[string](o, prefix+"dead-letter-strategy"),
	}
}
