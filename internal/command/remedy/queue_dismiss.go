package remedy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/time/rate"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/command/remedy/dismissed"
	"github.com/poisonwatch/poisonwatch/internal/command/savefile"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// dismiss acknowledges messages once the file has them.
func (q *queueReplay) dismiss(messages []amqp.Delivery, kinds []Kind) error {
	if len(messages) == 0 {
		return nil
	}
	if err := q.saved.Add(q.queue.QueueID, messages); err != nil {
		return fmt.Errorf("cannot save: %w", err)
	}
	if err := q.source.acknowledge(messages); err != nil {
		return err
	}
	for _, kind := range kinds {
		kind.Outcome = Dismissed
		q.add(kind)
	}
	return nil
}

// restore puts dismissed messages back into the queues that they were taken from, as the dead letters that they were.
type restore struct {
	Replay
	*ReplayReport
	path  string
	sent  *savefile.Sent
	again bool
	// vhosts holds the way into each virtual host that the file names.
	vhosts map[string]*restoreVHost
	queues []snapshot.QueueID
}

type restoreVHost struct {
	*sender
	broker AMQP
}

// ToQueues undoes a dismissal. open reads the virtual host of a queue.
func (r Replay) ToQueues(ctx context.Context, path string, open func(snapshot.QueueID) (AMQP, VHost, error)) (*ReplayReport, error) {
	run := &restore{Replay: r, ReplayReport: newReplayReport(), path: path, again: r.Again, sent: savefile.SentBeside(path), vhosts: map[string]*restoreVHost{}}
	run.MayRepeat = r.inHand()
	defer run.sent.Close()
	if err := r.openSent(ctx, run.sent, &run.Notices); err != nil {
		return nil, err
	}
	if err := run.plan(open); err != nil {
		return nil, err
	}
	if run.hasOnlyRepeats() {
		run.again = true
		twice := fmt.Sprintf("an earlier run has already put the %s back, so they would be there twice.", phrase.Count(run.AlreadySent, "message"))
		if err := run.plan(open); err != nil {
			return nil, err
		}
		if len(run.NeedsForce) > 0 || run.needsBrim() { // the first run had --force too, so it is no consent to this
			return nil, fmt.Errorf("%s That needs --again", twice)
		}
		run.harm("%s", twice)
	}
	if run.needsBrim() {
		run.warn("a queue with a length limit is filled only to half of it. --force fills it to the limit, where a new dead letter may cost a message.")
	}
	r.say("Messages of %s:", path)
	run.write(r.Options, anyOutcome)
	r.say("It would put %s back, each into the queue that it was dismissed from, with all its headers.", phrase.Count(run.ToSend, "message"))
	r.say("%s keeps which were sent, so a second run leaves them out. If the command is killed, the next run may repeat up to %d.", run.sent.Path, run.MayRepeat)
	if ok, err := run.proceed(r.Options); !ok {
		return run.ReplayReport, err
	}
	run.Executed, run.Tally = true, newTally()
	err := run.execute(ctx)
	run.write(r.Options, Outcome.stuck)
	r.say("Put %s back. This sends them on to where they failed:", phrase.Count(run.Sent, "message"))
	for _, queue := range run.queues {
		r.say("  %s", replayCommand(r.ClusterFlags, "--vhost="+queue.VHost, "--queue="+queue.Name))
	}
	return run.ReplayReport, errors.Join(err, run.stuckError("message"))
}

// needsBrim reports whether some queue would be over half full.
func (r *restore) needsBrim() bool {
	return slices.ContainsFunc(r.queues, func(id snapshot.QueueID) bool {
		q := r.vhosts[id.VHost].vhost.Queues[id.Name]
		return q.Depth != nil && !q.hasRoomFor(q.Depth.Messages+2*r.ToSend)
	})
}

// plan reads the whole file, so that a bad line is found before anything is sent.
func (r *restore) plan(open func(snapshot.QueueID) (AMQP, VHost, error)) error {
	r.Tally = newTally()
	return dismissed.EachMessage(r.path, func(m dismissed.Message) error {
		if r.vhosts[m.Queue.VHost] == nil {
			broker, vhost, err := open(m.Queue)
			if err != nil {
				return err
			}
			r.vhosts[m.Queue.VHost] = &restoreVHost{newSender(r.Options, vhost, broker), broker}
		}
		kind := r.judge(m)
		if r.add(kind); kind.Outcome == Send && len(r.queues) < maxNamed && !slices.Contains(r.queues, m.Queue) {
			r.queues = append(r.queues, m.Queue)
		}
		return nil
	})
}

func (r *restore) judge(m dismissed.Message) Kind {
	v := r.vhosts[m.Queue.VHost]
	letter := flood.OfMessage(observe(m.Delivery), m.Queue.Name, v.vhost.Route)
	kind := Kind{Exception: letter.Class, Source: letter.Source, Target: m.Queue.Name, Outcome: r.selects(letter)}
	switch target, exists := v.vhost.Queues[m.Queue.Name]; {
	case kind.Outcome != Send:
	case r.sent.Has(m.Receipt()) && !r.again:
		kind.Outcome = AlreadySent
	case !exists:
		kind.Outcome = TargetGone
	case r.Limit > 0 && r.ToSend+r.Sent >= r.Limit:
		kind.Outcome = OverLimit
	case target.neverHolds(copyOf(m.Delivery)):
		kind.Outcome, kind.Reason = Refused, noRoomEver
	default:
		harm := v.vhost.harmIn(target, landing{keys: routingKeys(m.RoutingKey, m.Headers), expiration: m.Expiration, unconsumed: true, company: r.ToSend + r.Sent + 1})
		if harm != "" && !slices.Contains(r.NeedsForce, harm+".") {
			r.harm("%s.", harm)
		}
	}
	return kind
}

func (r *restore) execute(ctx context.Context) error {
	writes, release := uninterrupted(ctx)
	defer release()
	for name, v := range r.vhosts {
		conn, err := v.broker.connect(writes, name)
		if err != nil {
			return err
		}
		defer conn.close()
		if v.publisher, err = openPublisher(writes, conn); err != nil {
			return lacksPermission(v.user, err)
		}
	}
	var batch []dismissed.Message
	var planned []Kind
	var bytes int64
	pace := rate.NewLimiter(rate.Limit(r.Rate), int(r.MayRepeat))
	flush := func() error {
		if len(batch) == 0 {
			return nil
		}
		err := pause(ctx, pace.ReserveN(time.Now(), len(batch)).Delay())
		if err == nil {
			err = r.put(ctx, writes, batch, planned)
		}
		batch, planned, bytes = nil, nil, 0
		return err
	}
	err := dismissed.EachMessage(r.path, func(m dismissed.Message) error {
		if len(batch) > 0 && (batch[0].Queue != m.Queue || int64(len(batch)) == r.MayRepeat || bytes > maxInHandBytes) {
			if err := flush(); err != nil {
				return err
			}
		}
		kind := r.judge(m)
		if r.add(kind); kind.Outcome == Send {
			batch, planned, bytes = append(batch, m), append(planned, kind), bytes+weight(copyOf(m.Delivery))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

// put sends messages of one queue, and notes those that have arrived.
func (r *restore) put(ctx, writes context.Context, batch []dismissed.Message, planned []Kind) error {
	v := r.vhosts[batch[0].Queue.VHost]
	var all, admitted []*envelope
	for _, m := range batch {
		p := newEnvelope(m.Delivery, m.RoutingKey, copyOf(m.Delivery))
		if err := v.checkUserID(writes, p); isRefusal(err) {
			p.err = err
		} else if err != nil {
			return err
		} else {
			admitted = append(admitted, p)
		}
		all = append(all, p)
	}
	if r.Force {
		v.roomOf(batch[0].Queue.Name).share = 1
	}
	err := v.sendBack(ctx, writes, batch[0].Queue.Name, admitted)
	var receipts []savefile.Receipt
	for i, p := range all {
		done := v.outcomeOf(p, planned[i])
		if r.settle(planned[i], 1, done.Outcome, done.Reason); p.err == nil {
			receipts = append(receipts, batch[i].Receipt())
		}
	}
	return errors.Join(err, r.sent.Add(receipts))
}
