package remedy

import (
	"context"
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// VHost is what the management API says about the virtual host of an error queue.
type VHost struct {
	Name      string
	Queues    map[string]Queue
	Exchanges []string
	Route     flood.Router
}

// Queue is a queue that a replay may take from or send to.
type Queue struct {
	*snapshot.Queue
	Limits  topology.Limits
	Feeders []string
}

// takingChannel is the part of an *amqp.Channel with which messages are taken from the error queue.
type takingChannel interface {
	QueueDeclarePassive(name string, durable, autoDelete, exclusive, noWait bool, args amqp.Table) (amqp.Queue, error)
	Get(queue string, autoAck bool) (amqp.Delivery, bool, error)
	IsClosed() bool
	Close() error
}

// queueReplay is one run over an error queue. It handles one message at a time: take it, publish the copy,
// wait for the confirmation, and only then acknowledge it. So a kill repeats one message at most.
type queueReplay struct {
	Replay
	*ReplayReport
	vhost  VHost
	name   string
	queue  Queue
	user   string
	source takingChannel
	// publisher has a connection of its own, so that an alarm, which blocks publishers, does not block acknowledgements.
	publisher *publisher
	// targetBytes is at most what each target holds towards its max-length-bytes.
	targetBytes map[string]int64
	tail        tail
	// foreignUsers counts the selected messages whose user_id is not this user's.
	foreignUsers int64
}

// FromQueue sends the messages of an error queue back to the queues that they died in.
func (r Replay) FromQueue(ctx context.Context, broker AMQP, vhost VHost, name string) (*ReplayReport, error) {
	q := &queueReplay{
		Replay: r, ReplayReport: newReplayReport(),
		vhost: vhost, name: name, queue: vhost.Queues[name], user: broker.Username, targetBytes: map[string]int64{},
	}
	q.Feeders, q.MayRepeat = q.queue.Feeders, 1
	if q.queue.Type != snapshot.Classic && q.queue.Type != snapshot.Quorum {
		return nil, fmt.Errorf("queue %q is of the type %q: replay takes messages only from classic and quorum queues", name, q.queue.Type)
	}
	if _, exists := vhost.Queues[r.To]; r.To != "" && (!exists || r.To == name) {
		return nil, fmt.Errorf("--to must name another queue in vhost %q, and %q is none", vhost.Name, r.To)
	}
	writes, release := uninterrupted(ctx)
	defer release()
	taking, err := broker.connect(writes, vhost.Name)
	if err != nil {
		return nil, err
	}
	defer taking.close()
	if q.source, err = taking.Channel(); err != nil {
		return nil, err
	}
	state, err := q.source.QueueDeclarePassive(name, false, false, false, false, nil)
	if err != nil {
		return nil, q.takeError(err)
	}
	q.Depth = new(int64(state.Messages))
	q.describe(state)
	if r.Execute {
		return q.ReplayReport, q.execute(ctx, writes, broker)
	}
	return q.ReplayReport, q.rehearse(ctx)
}

func (q *queueReplay) describe(state amqp.Queue) {
	q.say("Queue %q in vhost %q (%s) holds %s.", q.name, q.vhost.Name, q.queue.Type, phrase.Count(*q.Depth, "message"))
	if len(q.Feeders) > 0 {
		q.say("It is fed by %s.", quoted(q.Feeders))
	}
	q.say("Each goes back to the queue that it died in, and to no other, at up to %d a second. If the command is killed, the next run may repeat 1.", q.Rate)
	if state.Consumers > 0 {
		q.warn("the queue has %s. The messages that a consumer holds or takes are not replayed.", phrase.Count(state.Consumers, "consumer"))
	}
	if q.queue.Policy == nil {
		q.warn("the broker does not tell the limits that policies set, so only the queues' own arguments are heeded.")
	}
	if q.queue.Type == snapshot.Quorum {
		q.noteQuorumRisks()
	}
}

// rehearse is the dry run. A classic queue takes its messages back in their order when the channel closes.
func (q *queueReplay) rehearse(ctx context.Context) error {
	if q.queue.Type == snapshot.Quorum {
		q.Tally = nil
		q.warn("a dry run takes no message from a quorum queue, so it cannot say which would be sent: " +
			"the queue counts every return towards its delivery limit, and deletes a message that reaches it.")
	} else {
		err := q.eachMessage(ctx, ctx, "Reading", func(d amqp.Delivery) (more bool, _ error) {
			kind, _ := q.judge(d, observe(d))
			q.add(kind)
			return true, nil
		})
		if err != nil {
			return err
		}
		q.write(q.Options, anyOutcome)
		q.say("It would send %s back.", phrase.Count(q.ToSend, "message"))
		q.warnOfUnusedTarget(q.To, &q.Notices)
		if q.foreignUsers > 0 {
			q.warn("another user's name is in the user_id of %s. %s.", phrase.Count(q.foreignUsers, "message"), userIDAdvice)
		}
	}
	_, err := q.proceed(q.Options)
	return err
}

const userIDAdvice = "The broker accepts another user's user_id only from a user with the impersonator tag; " +
	"--force sends the message with that name in the header " + userIDHeader + " instead"

// eachMessage visits as many messages as the queue held at the start, so that it never reaches those that fail again.
// A priority can put a message that this run has already handled ahead of older ones. It is set aside, and does not count.
func (q *queueReplay) eachMessage(ctx, writes context.Context, step string, visit func(amqp.Delivery) (more bool, err error)) error {
	defer q.Progress("", 0, 0)
	var taken, cameBack int64
	hasPriorities := false
	for taken < *q.Depth {
		if ctx.Err() != nil {
			return errInterrupted
		}
		q.Progress(step, taken, *q.Depth)
		d, found, err := q.source.Get(q.name, false)
		if err != nil {
			return q.takeError(err)
		}
		if !found {
			break
		}
		hasPriorities = hasPriorities || d.Priority > 0
		var more bool
		switch {
		case q.publisher == nil || !flood.SentByRun(observe(d), q.publisher.run):
			taken++
			more, err = visit(d)
		case !hasPriorities:
			err = q.passOver(writes, d) // something else has taken messages too, so the count overshot
		case cameBack == *q.Depth:
			err = errors.Join(errors.New("messages with a higher priority keep coming back ahead of the others"), q.passOver(writes, d))
		default:
			cameBack++
			more, err = true, q.setAside(writes, d)
		}
		if err != nil || !more {
			return err
		}
	}
	return nil
}

func (q *queueReplay) takeError(err error) error {
	if refused, ok := errors.AsType[*refusal](asRefusal(err)); ok && refused.code == amqp.AccessRefused {
		return fmt.Errorf("user %q lacks a permission: grant read on queue %q (%w)", q.user, q.name, refused)
	}
	return fmt.Errorf("cannot take messages from queue %q: %w", q.name, err)
}

// judge decides what is to become of a message, as far as that is known without asking the broker.
func (q *queueReplay) judge(d amqp.Delivery, seen snapshot.Peeked) (Kind, flood.Letter) {
	letter := flood.OfMessage(seen, q.name, q.vhost.Route)
	kind := Kind{Exception: letter.Class, Source: letter.Source, Outcome: q.selects(letter)}
	if kind.Outcome != Send {
		return kind, letter
	}
	if kind.Target = letter.Source; kind.Target == "" {
		kind.Target = q.To
	}
	_, exists := q.vhost.Queues[kind.Target]
	switch {
	case kind.Target == "":
		kind.Outcome = UnknownOrigin
	case !exists:
		kind.Outcome = TargetGone
	case kind.Target == q.name:
		kind.Outcome, kind.Reason = Refused, "its origin is this error queue itself"
	case q.Limit > 0 && q.ToSend >= q.Limit:
		kind.Outcome = OverLimit
	case d.Headers[userIDHeader] != nil && !q.Force:
		kind.Outcome, kind.Reason = Refused, "an earlier run had to move its user_id to the header "+userIDHeader+", and --force sends it so"
	case d.UserId != "" && d.UserId != q.user:
		q.foreignUsers++
	}
	return kind, letter
}
