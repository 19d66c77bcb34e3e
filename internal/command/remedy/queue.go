package remedy

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/command/remedy/dismissed"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// VHost is what the management API says about one virtual host.
type VHost struct {
	Name   string
	Broker snapshot.Version
	Queues map[string]Queue
	Route  flood.Router
	API    Management
}

// Management asks the management API for what changes during a run, and AMQP does not tell.
type Management interface {
	Unacked(context.Context, snapshot.QueueID) (int64, error)
	Prefetches(context.Context, snapshot.QueueID) []int64
	OtherProtocols(ctx context.Context, vhost string) ([]string, error)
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
	*sender
	queue Queue
	run   string
	// home is the error queue whose dead letters these are. It differs from queue for an overflow queue.
	home Queue
	// known are the queues that a header may name as a source, sorted.
	known []string

	// sent holds the fingerprints of the messages that were sent, which tell those that have failed again.
	sent map[uint64]struct{}
	// cameBack counts the messages that this run has met a second time.
	cameBack int64
	heaviest int64
	// priorities holds those that have been met, and heldByOthers is how many messages other clients hold at the end.
	priorities              map[uint8]bool
	heldByOthers, overtaken int64
	tail                    tail
	// saved takes the messages that are dismissed.
	saved *dismissed.MessageFile
	// nearsLimit is set if a survey gives back a message that has used half of its delivery limit.
	nearsLimit bool

	// foreignUsers counts the selected messages whose user_id is not this user's, and removed names the headers that they lose.
	foreignUsers int64
	removed      map[string]bool
}

// FromQueue sends the messages of an error queue back to the queues that they died in.
func (r Replay) FromQueue(ctx context.Context, broker AMQP, vhost VHost, name string) (*ReplayReport, error) {
	q := &queueReplay{
		Replay: r, ReplayReport: newReplayReport(), sender: newSender(r.Options, vhost, broker), queue: vhost.Queues[name], home: vhost.Queues[name],
		run: rand.Text()[:8], sent: map[uint64]struct{}{}, removed: map[string]bool{}, heaviest: 1, priorities: map[uint8]bool{},
	}
	if home, exists := vhost.Queues[strings.TrimPrefix(name, overflowPrefix)]; exists {
		q.home = home
	}
	q.Feeders, q.MayRepeat = q.home.Role.Feeders, r.inHand()
	q.known = q.knownSources()
	if r.OnlySurvey {
		q.Survey = &Survey{Groups: []flood.Group{}}
	}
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
	if q.onlyReads() {
		return q.ReplayReport, q.rehearse(ctx)
	}
	return q.ReplayReport, q.execute(ctx, writes, broker, taking)
}

// inHand is the size of a batch.
func (r Replay) inHand() int64 { return int64(min(max(1, r.Rate/10), maxInHand)) }

// returnsFreely reports whether a message can be taken from the queue and given back, any number of times.
func (q Queue) returnsFreely() bool { return q.Type == snapshot.Classic || q.NoDeliveryLimit }

func (q *queueReplay) onlyReads() bool { return !q.Execute || q.OnlySurvey && q.queue.returnsFreely() }

// mayPassOver reports whether the run may meet a message that is to stay. To leave one in a quorum queue, it must publish.
func (q *queueReplay) mayPassOver() bool { return !q.Dismiss || q.filters() }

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
	case q.Dismiss:
		return dismissed.CheckAppend(q.Save)
	}
	return nil
}

// prepare takes the queue's lock, and writes the plan.
func (q *queueReplay) prepare(ctx context.Context, conn *connection) (err error) {
	if q.Execute || q.queue.returnsFreely() {
		// A user who may only read can still make a dry run.
		if err := q.lock(ctx, conn, q.queue.Name); err != nil && (!q.onlyReads() || !refusedWith(err, amqp.AccessRefused)) {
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
	if err := q.noteOtherProtocols(ctx); err != nil {
		return err
	}
	q.describe(state)
	q.source, err = openTaker(conn, q.queue, state.Consumers > 0)
	return err
}

func (q *queueReplay) describe(state amqp.Queue) {
	q.say("Queue %q in vhost %q (%s) holds %s.", q.queue.Name, q.vhost.Name, q.queue.Type, phrase.Count(*q.Depth, "message"))
	if len(q.Feeders) > 0 {
		q.say("It is fed by %s.", phrase.Quoted(q.Feeders))
	}
	switch {
	case q.OnlySurvey && q.queue.returnsFreely():
	case q.OnlySurvey:
		q.describeRewrite()
	case q.Dismiss:
		q.say("Each selected message is added to %s and synced to disk, and then deleted from the queue. If the command is killed, %d may be in both.", q.Save, q.MayRepeat)
		q.say("The file lacks the fields that only AMQP 1.0 or MQTT has, such as a subject. A message with signs of those protocols needs --force, but not each such message has any.")
	default:
		q.describeSending()
	}
	if q.queue.Type == snapshot.Quorum && !q.OnlySurvey && q.mayPassOver() {
		q.say("A message that stays is copied to the tail of this quorum queue. It gains the header %s and shows another exchange, "+
			"its TTL starts anew, and another user's user_id moves to the header %s.", passedHeader, userIDHeader)
	}
	if state.Consumers > 0 {
		q.warn("the queue has %s. The messages that a consumer holds or takes are left out.", phrase.Count(state.Consumers, "consumer"))
	}
}

func (q *queueReplay) describeSending() {
	q.say("Each goes back to the queue that it died in, and to no other, at up to %d a second. If the command is killed, the next run may repeat %d.", q.Rate, q.MayRepeat)
	if q.Force {
		q.say("With --force, that is also any queue that only a message's header names.")
	} else {
		q.say("A message stays if only its header names that queue, or if that queue could delete it.")
	}
	q.say("The copy lacks the failure's headers. It is made over AMQP 0-9-1, so it also lacks the fields that only AMQP 1.0 or MQTT has, such as a subject.")
}

// knownSources returns the queues that the names, the topology or the user vouch for.
func (q *queueReplay) knownSources() []string {
	parkedFrom := flood.ParkedFrom(q.home.Name, q.vhost.Route)
	names := append([]string{q.home.Role.NamedAfter, parkedFrom, q.Source, q.To}, q.Feeders...)
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == q.home.Name || q.vhost.Queues[name].Queue == nil })
}

// rehearseBlind is the dry run on a queue from which no message may be taken.
func (q *queueReplay) rehearseBlind() error {
	if q.Tally = nil; q.OnlySurvey {
		q.Survey = nil
	} else {
		q.warn("a dry run takes no message from this quorum queue, so it cannot say which are selected: " +
			"the queue counts every return towards its delivery limit, and deletes a message that reaches it. --survey sorts them.")
	}
	for _, name := range q.known {
		isSelected := !q.OnlySurvey && !q.Dismiss && (q.Source == "" || q.Source == name || q.To == name)
		if harm := q.vhost.harmIn(q.vhost.Queues[name], landing{keys: []string{flood.AnyKey}, home: q.home.Name, company: *q.Depth}); harm != "" && isSelected {
			q.allows(harm)
		}
	}
	_, err := q.proceed(q.Options)
	return err
}

// rehearse is the dry run. The queue takes its messages back when the channel closes.
func (q *queueReplay) rehearse(ctx context.Context) error {
	if !q.queue.returnsFreely() {
		return q.rehearseBlind()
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
	if q.OnlySurvey {
		q.Executed, err = q.Execute, cmp.Or(q.finish(ctx), q.unreachedError())
		q.Survey.write(q.Options, err == nil)
		q.say("Warning: %s", q.afterLook())
		return err
	}
	if q.write(q.Options, anyOutcome); q.Dismiss {
		q.say("It would dismiss %s.", phrase.Count(q.ToDismiss, "message"))
	} else {
		q.say("It would send %s back.", phrase.Count(q.ToSend, "message"))
	}
	if len(q.removed) > 0 {
		q.say("The headers that they would lose: %s.", phrase.Quoted(slices.Sorted(maps.Keys(q.removed))))
	}
	q.warnOfUnusedTarget(q.To, &q.Notices)
	if q.foreignUsers > 0 {
		q.warn("another user's name is in the user_id of %s. %s.", phrase.Count(q.foreignUsers, "message"), userIDAdvice)
	}
	if q.Examined > 0 {
		q.warn("%s", q.afterLook())
	}
	_, err = q.proceed(q.Options)
	return err
}

func (q *queueReplay) afterLook() string {
	order := "They keep their order"
	if q.queue.Type == snapshot.Quorum {
		order = "They may have changed their order"
	}
	return "to be read, the messages were taken and given back. " + order + ", and are now marked as redelivered."
}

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
			q.heaviest, q.priorities[d.Priority] = max(q.heaviest, weight(copyOf(d))), true
		}
		if more, err := visit(batch); err != nil || !more {
			return err
		}
	}
	return nil
}
