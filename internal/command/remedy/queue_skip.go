package remedy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// parkingLength bounds a new parking queue. When it is full it refuses a message, and drops none.
	parkingLength = 10_000
	// expirationHeader keeps the TTL of a parked message, which would otherwise delete it there.
	expirationHeader = "poisonwatch-expiration"
	consumerPoll     = 100 * time.Millisecond
)

// QueueSkip parks the first message of a RabbitMQ queue in the classic queue QUEUE.parked.
type QueueSkip struct {
	Options
	Queue string
	// Wait is how long to wait for the queue to have no consumer.
	Wait time.Duration
	// Reread asks the management API again.
	Reread func(context.Context) (VHost, error)
	// ClusterFlags reach the cluster in a printed command.
	ClusterFlags []string
}

// QueueSkipReport is what a skip did, or in a dry run would do.
type QueueSkipReport struct {
	Executed  bool   `json:"executed"`
	VHost     string `json:"vhost"`
	Queue     string `json:"queue"`
	ParkedIn  string `json:"parked_in"`
	Ready     int    `json:"ready"`
	Consumers int    `json:"consumers"`
	// Message is nil until one has been parked.
	Message *ParkedMessage `json:"message,omitempty"`
	Replay  string         `json:"replay_command"`
	Notices
}

// ParkedMessage tells a message from others. It holds no payload.
type ParkedMessage struct {
	MessageID   string `json:"message_id,omitempty"`
	Type        string `json:"type,omitempty"`
	Exchange    string `json:"exchange"`
	RoutingKey  string `json:"routing_key"`
	Redelivered bool   `json:"redelivered"`
	BodyBytes   int    `json:"body_bytes"`
}

type queueSkip struct {
	QueueSkip
	report *QueueSkipReport
	vhost  VHost
	user   string
	taking *connection
	// told is how many of the report's warnings the plan has printed.
	told int
}

// Run takes no message in a dry run, since a quorum queue would count that as a failed delivery.
func (s QueueSkip) Run(ctx context.Context, broker AMQP, vhost VHost) (_ *QueueSkipReport, err error) {
	parking, queue := s.Queue+flood.ParkedSuffix, vhost.Queues[s.Queue]
	switch {
	case queue.Type != snapshot.Classic && queue.Type != snapshot.Quorum:
		return nil, fmt.Errorf("queue %q is of the type %q: skip takes a message only from a classic or a quorum queue", s.Queue, queue.Type)
	case queue.Exclusive || queue.AutoDelete:
		return nil, fmt.Errorf("queue %q is exclusive or auto-delete, so it is deleted with its messages when its consumers stop, as they must for a skip", s.Queue)
	case len(parking) > flood.MaxNameBytes:
		return nil, fmt.Errorf("the name of queue %q is too long to have %s added for its parking queue", s.Queue, flood.ParkedSuffix)
	}
	q := &queueSkip{QueueSkip: s, vhost: vhost, user: broker.Username, report: &QueueSkipReport{
		VHost: vhost.Name, Queue: s.Queue, ParkedIn: parking, Notices: noNotices(),
		Replay: replayCommand(s.ClusterFlags, "--vhost="+vhost.Name, "--queue="+parking),
	}}
	writes, release := uninterrupted(ctx)
	defer release()
	if q.taking, err = broker.connect(writes, vhost.Name); err != nil {
		return nil, err
	}
	defer q.taking.close()
	if s.Execute {
		if err := s.lock(ctx, q.taking, s.Queue); err != nil {
			return nil, fmt.Errorf("nothing was changed: %w", lacksPermission(q.user, err))
		}
	}
	if err := q.plan(); err != nil {
		return nil, err
	}
	if ok, err := q.report.proceed(s.Options); !ok {
		return q.report, err
	}
	if q.report.Consumers > 0 && s.Wait == 0 {
		return q.report, fmt.Errorf("nothing was changed: %w", consumersError(q.report.Consumers))
	}
	q.told = len(q.report.Warnings)
	return q.report, q.execute(ctx, writes, broker)
}

func (q *queueSkip) queue() Queue { return q.vhost.Queues[q.Queue] }

func consumersError(consumers int) error {
	return fmt.Errorf("the queue has %s, and the broker cannot take back a message that one holds. Stop them, or give --wait to catch a moment with none",
		phrase.Count(consumers, "consumer"))
}

func (q *queueSkip) plan() error {
	state, err := q.taking.state(q.Queue)
	if err != nil {
		return takeError(q.user, q.Queue, err)
	}
	r := q.report
	if r.Ready, r.Consumers = state.Messages, state.Consumers; r.Ready+r.Consumers == 0 && q.Wait == 0 && (q.queue().Depth == nil || q.queue().Depth.Unacked == 0) {
		return fmt.Errorf("queue %q in vhost %q has no message to park", q.Queue, q.vhost.Name)
	}
	q.say("Queue %q in vhost %q (%s) has %s ready, and %s.", q.Queue, q.vhost.Name, q.queue().Type, phrase.Count(r.Ready, "message"), phrase.Count(r.Consumers, "consumer"))
	q.say("Its first message is copied to queue %q, and acknowledged once the broker has confirmed the copy.", r.ParkedIn)
	q.say("The copy is made over AMQP 0-9-1, so it lacks the fields that only AMQP 1.0 or MQTT has. A TTL of its own moves to the header %s, and another user's user_id to %s.",
		expirationHeader, userIDHeader)
	if _, exists := q.vhost.Queues[r.ParkedIn]; !exists {
		q.say("That queue is new. It is declared first, and no message moves if a policy could delete it there.")
	} else if harm := q.parkingHarm(); harm != "" {
		r.harm("%s.", harm)
	}
	if !q.Execute { // or a missing permission shows only once the consumers have been stopped
		q.say("A dry run cannot check that user %q may do this. It takes read on the queue, configure and write on %q, and all three on names that start with %q.",
			q.user, r.ParkedIn, flood.ReplayPrefix)
	}
	if r.Consumers > 0 {
		r.warn("the message moves only while the queue has no consumer. When they stop, the broker puts what they hold back at the front, oldest first. " +
			"With a prefetch above 1, check in their log that the oldest is the one at fault.")
	}
	limit := q.queue().Limits.DeliveryLimit
	if !limit.IsSet() {
		return nil
	}
	if r.Consumers > 0 && len(q.vhost.Route.DeadLetters(q.Queue, flood.AnyKey)) == 0 {
		r.warn("stopping a consumer counts as a failed delivery of all that it holds. The queue has no dead-letter route, so that deletes any which has come back %d times already.", limit.Value)
	}
	_, err = r.noteDeliveryLimit(q.taking, q.queue())
	return err
}

func (q *queueSkip) parkingHarm() string {
	parking := q.vhost.Queues[q.report.ParkedIn]
	if ttl := parking.Limits.MessageTTL; ttl.IsSet() { // where it would go depends on its routing key, which is not known yet
		return fmt.Sprintf("queue %q has a TTL: after %s it deletes the message, or dead-letters it if its routing key has a route", parking.Name, millis(ttl.Value))
	}
	return q.vhost.harmIn(parking, landing{unconsumed: true})
}

func (q *queueSkip) execute(ctx, writes context.Context, broker AMQP) error {
	conn, err := broker.connect(writes, q.vhost.Name)
	if err != nil {
		return err
	}
	defer conn.close()
	publisher, err := openPublisher(writes, conn)
	if err == nil {
		err = q.prepareParking(ctx, publisher)
	}
	if err != nil {
		return fmt.Errorf("no message was taken: %w", lacksPermission(q.user, err, fmt.Sprintf("configure and write on queue %q", q.report.ParkedIn)))
	}
	source, err := openTaker(q.taking, q.queue(), false)
	if err != nil {
		return err
	}
	if err := q.awaitAllBack(ctx); err != nil {
		return fmt.Errorf("no message was taken: %w", err)
	}
	err = q.park(writes, source, publisher)
	spent := source.hasSpentDeliveries()
	if closing := source.channel.Close(); err == nil { // it waits for the acknowledgement
		err = closing
	}
	if q.queue().Limits.DeliveryLimit.IsSet() {
		failureMark{q.Queue}.note(spent, err, q.taking, conn)
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, returnedWords(q.queue(), spent))
	}
	q.report.Executed = true
	q.tell()
	return nil
}

// prepareParking declares the parking queue, and looks at the policy that the broker has given it.
func (q *queueSkip) prepareParking(ctx context.Context, p *publisher) error {
	name := q.report.ParkedIn
	if _, exists := q.vhost.Queues[name]; !exists {
		err := p.conn.do(func(ch *amqp.Channel) error {
			_, err := ch.QueueDeclare(name, true, false, false, false, amqp.Table{
				amqp.QueueTypeArg: amqp.QueueTypeClassic, amqp.QueueMaxLenArg: parkingLength, amqp.QueueOverflowArg: amqp.QueueOverflowRejectPublish,
			})
			return err
		})
		if err != nil {
			return err
		}
		if q.vhost, err = q.Reread(ctx); err != nil {
			return err
		}
		if _, listed := q.vhost.Queues[name]; !listed {
			return fmt.Errorf("the management API does not list the new queue %q yet. Run the command again", name)
		}
		if harm := q.parkingHarm(); harm != "" {
			if q.report.harm("%s.", harm); !q.Force {
				return fmt.Errorf("this needs --force: %s", harm)
			}
			q.say("Accepted with --force: %s.", harm)
		}
	}
	if err := p.bind(name); err != nil {
		return err
	}
	_, err := newRoom(q.vhost.Queues[name], q.vhost.API, q.Force, func() (amqp.Queue, error) { return p.conn.state(name) }, nil).await(ctx)
	if isRefusal(err) {
		return fmt.Errorf("queue %q is too near its length limit. Replay what it holds first", name)
	}
	return err
}

// awaitAllBack returns at a moment when the first ready message is the oldest of all, because nobody holds one.
// AMQP tells at once whether there are consumers. Only the statistics, seconds later, tell of a client that fetches messages.
func (q *queueSkip) awaitAllBack(ctx context.Context) error {
	for start, lastConsumer := time.Now(), time.Now(); ; {
		state, err := q.taking.state(q.Queue)
		if err != nil {
			return takeError(q.user, q.Queue, err)
		}
		if state.Consumers > 0 {
			lastConsumer = time.Now()
		}
		stats, statsAreLater := *cmp.Or(q.queue().Depth, &snapshot.Depth{}), time.Since(lastConsumer) > snapshot.StatisticsSkew
		cameBack := int64(state.Messages) >= stats.Ready()+stats.Unacked && (stats.Unacked == 0 || stats.Consumers > 0)
		switch late := time.Since(start) >= q.Wait; {
		case state.Consumers == 0 && state.Messages > 0 && (cameBack || statsAreLater && stats.Unacked == 0):
			return nil
		case late && state.Consumers > 0:
			return consumersError(state.Consumers)
		case late && statsAreLater && stats.Unacked > 0:
			return fmt.Errorf("a client holds %s of the queue, though it is no consumer. Stop it, or give --wait", phrase.Count(stats.Unacked, "message"))
		case late && statsAreLater:
			return errors.New("the queue has no message to park")
		}
		wait := consumerPoll
		if state.Consumers == 0 {
			if q.vhost, err = q.Reread(ctx); err != nil {
				return err
			}
			wait = 5 * consumerPoll
		}
		if err := pause(ctx, wait); err != nil {
			return err
		}
	}
}

func (q *queueSkip) park(ctx context.Context, source *taker, p *publisher) error {
	take := source.take
	if q.queue().SingleActiveConsumer {
		take = source.consume // a quorum queue of this kind allows no basic.get
	}
	taken, err := take(1)
	if err != nil {
		return takeError(q.user, q.Queue, err)
	}
	if len(taken) == 0 {
		return errors.New("a consumer came back and took the messages first. Run the command again")
	}
	d, own := taken[0], 0
	if q.queue().Type == snapshot.Quorum {
		own = 1 // such a queue counts whoever holds a message as a consumer
	}
	if state, err := q.taking.state(q.Queue); err == nil && state.Consumers > own {
		q.report.warn("a consumer came back at that very moment, and may have got the first message. Check that this is the one at fault.")
	}
	if !d.Redelivered && q.queue().Role.Kind == topology.Work {
		q.report.warn("no consumer had been given this message before, so it may not be the one at fault.")
	}
	message, err := p.keepable(ctx, d)
	if err != nil {
		return err
	}
	if message.Expiration != "" {
		message.Headers[expirationHeader], message.Expiration = message.Expiration, ""
	}
	parked := newEnvelope(d, d.RoutingKey, message)
	if q.vhost.Queues[q.report.ParkedIn].neverHolds(message) {
		return fmt.Errorf("the message is larger than the length limit of queue %q", q.report.ParkedIn)
	}
	if err := cmp.Or(p.send(ctx, q.report.ParkedIn, parked), parked.err); err != nil {
		return fmt.Errorf("the message could not be copied to queue %q: %w", q.report.ParkedIn, err)
	}
	// Celery has the ID and the name of a task in headers.
	id, _ := d.Headers["id"].(string)
	task, _ := d.Headers["task"].(string)
	q.report.Message = &ParkedMessage{cmp.Or(d.MessageId, id), cmp.Or(d.Type, task), d.Exchange, d.RoutingKey, d.Redelivered, len(d.Body)}
	return source.acknowledge(taken)
}

func (q *queueSkip) tell() {
	m := q.report.Message
	q.say("Parked 1 message in queue %q: message ID %q, type %q, routing key %q on exchange %q, %s.",
		q.report.ParkedIn, m.MessageID, m.Type, m.RoutingKey, m.Exchange, phrase.Count(m.BodyBytes, "byte"))
	for _, warning := range q.report.Warnings[q.told:] {
		q.say("Warning: %s", warning)
	}
	q.say("Start the consumers. Once they can handle the message, this brings it back:")
	q.say("  %s", q.report.Replay)
}
