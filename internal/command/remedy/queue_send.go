package remedy

import (
	"context"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
)

// sender puts messages into the queues of one virtual host, as fast as each has room.
type sender struct {
	options Options
	vhost   VHost
	user    string
	// publisher has a connection of its own, so that an alarm, which blocks publishers, does not block acknowledgements.
	publisher *publisher
	rooms     map[string]*room
	// lastRoom is that of the latest message that was sent.
	lastRoom *room
	// source holds the originals. It is nil if they are in a file.
	source *taker
}

func newSender(options Options, vhost VHost, broker AMQP) *sender {
	return &sender{options: options, vhost: vhost, user: broker.Username, rooms: map[string]*room{}}
}

const userIDAdvice = "The broker accepts another user's user_id only from a user with the impersonator tag; " +
	"--force sends the message with that name in the header " + userIDHeader + " instead"

// checkUserID returns a refusal if the broker would not take a message's user_id. With --force, it moves that to a header.
func (s *sender) checkUserID(ctx context.Context, p *envelope) error {
	switch accepted, err := s.publisher.acceptsUserID(ctx, p.message.UserId); {
	case accepted || err != nil:
		return err
	case !s.options.Force:
		return &refusal{reason: "it has a user_id. " + userIDAdvice}
	}
	p.message = withoutUserID(p.message)
	return nil
}

// sendBack notes in each envelope what became of it.
func (s *sender) sendBack(ctx, writes context.Context, target string, envelopes []*envelope) error {
	room := s.roomOf(target)
	for _, p := range envelopes {
		room.weigh(weight(p.message))
	}
	for len(envelopes) > 0 {
		free, err := room.await(ctx)
		if isRefusal(err) {
			for _, p := range envelopes {
				p.err = err
			}
			return nil
		}
		if err == nil && s.source != nil && s.source.channel.IsClosed() {
			err = s.source.cause(amqp.ErrClosed) // the broker has taken the originals back
		}
		if err != nil {
			return err
		}
		n := min(free, len(envelopes))
		if err := s.publisher.send(writes, target, envelopes[:n]...); err != nil {
			return err
		}
		room.took(n)
		s.lastRoom, envelopes = room, envelopes[n:]
	}
	return nil
}

func (s *sender) roomOf(target string) *room {
	if s.rooms[target] == nil {
		s.options.say("Sending to queue %q.", target)
		s.rooms[target] = newRoom(s.vhost.Queues[target], s.vhost.API, s.options.Force,
			func() (amqp.Queue, error) { return s.publisher.conn.state(target) },
			func() { s.options.say("Waiting for room in queue %q, to stay well below its length limit.", target) })
	}
	return s.rooms[target]
}

func (s *sender) outcomeOf(p *envelope, kind Kind) Kind {
	switch {
	case p.err == nil:
		kind.Outcome = Sent
	case refusedWith(p.err, amqp.NotFound), refusedWith(p.err, amqp.NoRoute):
		kind.Outcome = TargetGone
	case refusedWith(p.err, amqp.AccessRefused):
		kind.Outcome, kind.Reason = Refused, fmt.Sprintf("user %q lacks a permission: grant write on queue %q", s.user, kind.Target)
	default:
		kind.Outcome, kind.Reason = Refused, p.err.Error()
	}
	return kind
}
