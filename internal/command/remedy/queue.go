package remedy

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// VHost is what the management API says about one virtual host.
type VHost struct {
	Name   string
	Queues map[string]Queue
	Route  flood.Router
}

// Queue is a queue that a run may take from or send to.
type Queue struct {
	*snapshot.Queue
	Limits topology.Limits
	Role   topology.Role
}

// queueReplay is one run over an error queue. It handles a batch at a time: take it, publish the copies,
// wait for their confirmations, and only then acknowledge it. So a kill repeats one batch at most.
type queueReplay struct {
	Replay
	*ReplayReport
	vhost VHost
	queue Queue
	user  string
	run   string
	// home is the error queue whose dead letters these are. It differs from queue for an overflow queue.
	home Queue
	// known are the queues that a header may name as a source, sorted.
	known []string

	source *taker
	// publisher has a connection of its own, so that an alarm, which blocks publishers, does not block acknowledgements.
	publisher *publisher
	rooms     map[string]*room
	// lastRoom is that of the latest message that was sent.
	lastRoom *room
	// sent holds the fingerprints of the messages that were sent, which tell those that have failed again.
	sent map[uint64]struct{}
	// cameBack counts the messages that this run has met a second time.
	cameBack int64
	heaviest int64
	tail     tail

	// foreignUsers counts the selected messages whose user_id is not this user's, and removed names the headers that they lose.
	foreignUsers int64
	removed      map[string]bool
}

// FromQueue sends the messages of an error queue back to the queues that they died in.
func (r Replay) FromQueue(ctx context.Context, broker AMQP, vhost VHost, name string) (*ReplayReport, error) {
	q := &queueReplay{
		Replay: r, ReplayReport: newReplayReport(), vhost: vhost, queue: vhost.Queues[name], home: vhost.Queues[name], user: broker.Username,
		run: rand.Text()[:8], rooms: map[string]*room{}, sent: map[uint64]struct{}{}, removed: map[string]bool{}, heaviest: 1,
	}
	if home, exists := vhost.Queues[strings.TrimPrefix(name, overflowPrefix)]; exists {
		q.home = home
	}
	q.Feeders, q.MayRepeat = q.home.Role.Feeders, int64(min(max(1, r.Rate/10), maxInHand))
	q.known = q.knownSources()
	if err := q.validate(); err != nil {
		return nil, err
	}
	writes, release := uninterrupted(ctx)
	defer release()
	taking, err := broker.connect(writes, vhost.Name)
	if err != nil {
		return nil, err
	}
	defer taking.close()
	if err := q.prepare(ctx, taking); err != nil {
		return nil, err
	}
	if r.Execute {
		return q.ReplayReport, q.execute(ctx, writes, broker, taking)
	}
	return q.ReplayReport, q.rehearse(ctx)
}

func (q *queueReplay) validate() error {
	name := q.queue.Name
	_, toExists := q.vhost.Queues[q.To]
	switch {
	case q.queue.Type != snapshot.Classic && q.queue.Type != snapshot.Quorum:
		return fmt.Errorf("queue %q is of the type %q: replay takes messages only from classic and quorum queues", name, q.queue.Type)
	case q.To != "" && (!toExists || q.To == name):
		return fmt.Errorf("--to must name another queue in vhost %q, and %q is none", q.vhost.Name, q.To)
	case q.home.Role.Kind != topology.Error && flood.ParkedFrom(q.home.Name, q.vhost.Route) == "" && !q.Force:
		return fmt.Errorf("queue %q is a %s queue, not an error queue: %s. Even a dry run could mark its messages as redelivered, so none was read. "+
			"If it does hold dead letters, include it under error_queues in the config file, or add --force", name, q.home.Role.Kind, q.home.Role.Reason)
	}
	return nil
}

// prepare takes the queue's lock, and writes the plan.
func (q *queueReplay) prepare(ctx context.Context, conn *connection) (err error) {
	if q.Execute || q.queue.Type == snapshot.Classic {
		// A user who may only read can still make a dry run.
		if err := q.lock(ctx, conn, q.queue.Name); err != nil && (q.Execute || !refusedWith(err, amqp.AccessRefused)) {
			return fmt.Errorf("no message was taken: %w", lacksPermission(q.user, err))
		}
	}
	state, err := conn.state(q.queue.Name)
	if err != nil {
		return takeError(q.user, q.queue.Name, err)
	}
	q.Depth = new(int64(state.Messages))
	if q.queue.Type == snapshot.Quorum {
		if err := q.noteQuorumRisks(conn); err != nil {
			return err
		}
	}
	q.describe(state)
	q.source, err = openTaker(conn, q.queue, state.Consumers > 0)
	return err
}

func (q *queueReplay) describe(state amqp.Queue) {
	q.say("Queue %q in vhost %q (%s) holds %s.", q.queue.Name, q.vhost.Name, q.queue.Type, phrase.Count(*q.Depth, "message"))
	if len(q.Feeders) > 0 {
		q.say("It is fed by %s.", quoted(q.Feeders))
	}
	q.say("Each goes back to the queue that it died in, and to no other, at up to %d a second. If the command is killed, the next run may repeat %d.", q.Rate, q.MayRepeat)
	if q.Force {
		q.say("With --force, that is also any queue that only a message's header names.")
	} else {
		q.say("A message stays if only its header names that queue, or if that queue could delete it.")
	}
	q.say("The copy lacks the failure's headers. It is made over AMQP 0-9-1, so it also lacks the fields that only AMQP 1.0 or MQTT has, such as a subject or a group ID.")
	if q.queue.Type == snapshot.Quorum {
		q.say("A message that stays is copied to the tail of this quorum queue. It gains the header %s and shows another exchange, "+
			"its TTL starts anew, and another user's user_id moves to the header %s.", passedHeader, userIDHeader)
	}
	if state.Consumers > 0 {
		q.warn("the queue has %s. The messages that a consumer holds or takes are not replayed.", phrase.Count(state.Consumers, "consumer"))
	}
}

// knownSources returns the queues that the names, the topology or the user vouch for.
func (q *queueReplay) knownSources() []string {
	parkedFrom := flood.ParkedFrom(q.home.Name, q.vhost.Route)
	names := append([]string{q.home.Role.NamedAfter, parkedFrom, q.Source, q.To}, q.Feeders...)
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == q.home.Name || q.vhost.Queues[name].Queue == nil })
}

// rehearse is the dry run. A classic queue takes its messages back in their order when the channel closes.
func (q *queueReplay) rehearse(ctx context.Context) error {
	if q.queue.Type == snapshot.Quorum {
		q.Tally = nil
		q.warn("a dry run takes no message from a quorum queue, so it cannot say which would be sent: " +
			"the queue counts every return towards its delivery limit, and deletes a message that reaches it.")
		for _, name := range q.known {
			if harm := q.vhost.harmIn(q.vhost.Queues[name], anyMessage); harm != "" && (q.Source == "" || q.Source == name || q.To == name) {
				q.allows(harm)
			}
		}
		_, err := q.proceed(q.Options)
		return err
	}
	err := q.eachBatch(ctx, "Reading", func() int { return maxInHand }, func(batch []amqp.Delivery) (more bool, _ error) {
		for _, d := range batch {
			kind, _ := q.judge(d)
			q.add(kind)
		}
		return true, nil
	})
	if err != nil {
		return err
	}
	q.write(q.Options, anyOutcome)
	q.say("It would send %s back.", phrase.Count(q.ToSend, "message"))
	if len(q.removed) > 0 {
		q.say("The headers that they would lose: %s.", quoted(slices.Sorted(maps.Keys(q.removed))))
	}
	q.warnOfUnusedTarget(q.To, &q.Notices)
	if q.foreignUsers > 0 {
		q.warn("another user's name is in the user_id of %s. %s.", phrase.Count(q.foreignUsers, "message"), userIDAdvice)
	}
	if q.Examined > 0 {
		q.warn("to be read, the messages were taken and given back. They keep their order, and are now marked as redelivered.")
	}
	_, err = q.proceed(q.Options)
	return err
}

const userIDAdvice = "The broker accepts another user's user_id only from a user with the impersonator tag; " +
	"--force sends the message with that name in the header " + userIDHeader + " instead"

// eachBatch goes on until as many messages are examined as the queue held at the start, so it does not feed on those that fail again.
// Batches start at one message and double, so that a first message which cannot be read takes no other with it.
func (q *queueReplay) eachBatch(ctx context.Context, step string, most func() int, visit func([]amqp.Delivery) (more bool, err error)) error {
	defer q.Progress("", 0, 0)
	if d := q.queue.Depth; d != nil && d.Messages > 0 && q.queue.BodyBytes != nil {
		q.heaviest = max(1, *q.queue.BodyBytes/d.Messages)
	}
	for size, first := int64(1), true; first || q.Examined < *q.Depth; size, first = min(2*size, maxInHand), false {
		q.Progress(step, q.Examined, *q.Depth)
		n := min(size, int64(most()), *q.Depth-q.Examined, maxInHandBytes/q.heaviest)
		if ctx.Err() != nil {
			return errInterrupted
		}
		batch, err := q.source.take(int(max(1, n)))
		if err != nil {
			return takeError(q.user, q.queue.Name, err)
		}
		if len(batch) == 0 {
			return nil
		}
		if first { // the messages of a run that was killed may only just have come back
			*q.Depth = max(*q.Depth, int64(batch[0].MessageCount)+1)
		}
		for _, d := range batch {
			q.heaviest = max(q.heaviest, weight(copyOf(d)))
		}
		if more, err := visit(batch); err != nil || !more {
			return err
		}
	}
	return nil
}
