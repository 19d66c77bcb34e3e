package remedy

import (
	"context"
	"errors"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// A survey and a dismissal promise to keep each message as it is. This file has what they do about one that would change.

const losesFields = "it has signs of AMQP 1.0 or MQTT, and would lose the fields that AMQP 0-9-1 lacks"

var errWouldChange = errors.New("stopped at a message that would change")

// mayLoseFields is false before 4.0, when the broker itself kept those fields in headers.
func (q *queueReplay) mayLoseFields() bool {
	return (q.Dismiss || q.OnlySurvey && !q.queue.returnsFreely()) && q.vhost.Broker.Major != 3
}

// noteOtherProtocols goes by the clients, since a message of plain bytes looks the same whichever protocol it came by.
func (q *queueReplay) noteOtherProtocols(ctx context.Context) error {
	if !q.mayLoseFields() || *q.Depth == 0 {
		return nil
	}
	protocols, err := q.vhost.API.OtherProtocols(ctx, q.vhost.Name)
	if err != nil {
		return fmt.Errorf("cannot read the protocols of the virtual host's clients: %w", err)
	}
	for _, protocol := range protocols {
		q.harm("the virtual host has a client that speaks %s. Any message that came so would lose the fields that AMQP 0-9-1 lacks.", protocol)
	}
	return nil
}

// isConverted reports whether a message shows the traces that the broker leaves when it converts one from another protocol.
func isConverted(d amqp.Delivery) bool {
	for name := range d.Headers {
		if strings.HasPrefix(name, "x-opt-") || name == "x-reply-to-topic" {
			return true
		}
	}
	_, binaryID := d.Headers["x-message-id"].([]byte)
	_, binaryCorrelation := d.Headers["x-correlation-id"].([]byte)
	return d.Type == "amqp-1.0" || binaryID || binaryCorrelation || strings.HasPrefix(d.MessageId, "urn:uuid:") || strings.HasPrefix(d.CorrelationId, "urn:uuid:")
}

// stopsAtChange is true where a message can stay only as a copy, which would change it too.
func (q *queueReplay) stopsAtChange() bool {
	return q.Executed && !q.Force && q.queue.Type == snapshot.Quorum && (q.OnlySurvey || q.Dismiss)
}

// unchanged returns the messages of a batch that may be copied or saved, and errWouldChange if there are others.
// Those go back to the queue, unless that would delete them.
func (q *queueReplay) unchanged(ctx context.Context, batch []amqp.Delivery) (same []amqp.Delivery, stop error) {
	if !q.stopsAtChange() {
		return batch, nil
	}
	for _, d := range batch {
		change, err := q.changeTo(ctx, d)
		if err != nil {
			return nil, err
		}
		returns, _ := d.Headers["x-delivery-count"].(int64)
		switch limit := q.queue.Limits.DeliveryLimit; {
		case change == "":
			same = append(same, d)
		case limit.IsSet() && returns >= limit.Value:
			same = append(same, d)
			q.say("Warning: a message is at the delivery limit, so it is copied although %s.", change)
		default:
			stop = fmt.Errorf("%w: %s. This needs --force", errWouldChange, change)
			q.nearsLimit = q.nearsLimit || 2*(returns+1) >= limit.Value
		}
	}
	return same, stop
}

// changeTo says how a message would change, or returns "".
func (q *queueReplay) changeTo(ctx context.Context, d amqp.Delivery) (string, error) {
	switch {
	case q.mayLoseFields() && isConverted(d):
		return losesFields, nil
	case q.Dismiss:
		return "", nil
	case d.Expiration != "":
		return "its own TTL would start anew", nil
	}
	if accepted, err := q.publisher.acceptsUserID(ctx, d.UserId); err != nil || accepted {
		return "", err
	}
	return "its user_id would move to the header " + userIDHeader, nil
}
