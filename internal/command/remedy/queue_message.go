package remedy

import (
	"fmt"
	"maps"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// userIDHeader keeps a message's user_id property where the broker would not accept it from the replaying user.
const userIDHeader = "poisonwatch-user-id"

// observe turns a delivery into what explain --queue would see of it, so that both sort messages alike.
func observe(d amqp.Delivery) snapshot.Peeked {
	seen := snapshot.Peeked{Exchange: d.Exchange, RoutingKey: d.RoutingKey, MessageID: d.MessageId, Timestamp: d.Timestamp}
	for name, value := range d.Headers {
		switch text := value.(type) {
		case string:
			seen.Headers = append(seen.Headers, snapshot.Header{Name: name, Value: []byte(text)})
		case []byte:
			seen.Headers = append(seen.Headers, snapshot.Header{Name: name, Value: text})
		}
	}
	deaths, _ := d.Headers["x-death"].([]any)
	for _, entry := range deaths {
		fields, _ := entry.(amqp.Table)
		var death snapshot.Death
		death.Queue, _ = fields["queue"].(string)
		death.Reason, _ = fields["reason"].(string)
		death.Exchange, _ = fields["exchange"].(string)
		death.At, _ = fields["time"].(time.Time)
		if keys, _ := fields["routing-keys"].([]any); len(keys) > 0 {
			key, _ := keys[0].(string)
			death.RoutingKeys = []string{key}
		}
		seen.Deaths = append(seen.Deaths, death)
	}
	return seen
}

// copyOf returns a delivery's body, properties and headers as they are.
func copyOf(d amqp.Delivery) amqp.Publishing {
	headers := amqp.Table{}
	maps.Copy(headers, d.Headers)
	return amqp.Publishing{
		Body: d.Body, Headers: headers,
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
		CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId,
		Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId,
	}
}

// freshCopyOf is copyOf without the traces of the failure, and with one more replay counted.
func freshCopyOf(d amqp.Delivery) amqp.Publishing {
	message := copyOf(d)
	isFailure := framework.FailureHeaders(slices.Collect(maps.Keys(d.Headers)))
	maps.DeleteFunc(message.Headers, func(name string, _ any) bool { return isFailure(name) })
	message.Headers[ReplaysHeader] = nextCount(fmt.Sprint(message.Headers[ReplaysHeader]))
	return message
}

// withoutUserID moves the user_id property to a header.
func withoutUserID(message amqp.Publishing) amqp.Publishing {
	message.Headers[userIDHeader], message.UserId = message.UserId, ""
	return message
}
