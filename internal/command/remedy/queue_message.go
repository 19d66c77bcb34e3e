package remedy

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// userIDHeader keeps a message's user_id property where the broker would not accept it from the replaying user.
	userIDHeader = "poisonwatch-user-id"
	// passedHeader names the run that has put a message at the tail of a quorum queue.
	passedHeader = "poisonwatch-passed"
)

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

// copyOf returns a delivery's body, properties and headers, less what a quorum queue has added to this one delivery.
func copyOf(d amqp.Delivery) amqp.Publishing {
	headers := amqp.Table{}
	maps.Copy(headers, d.Headers)
	delete(headers, "x-delivery-count")
	delete(headers, "x-acquired-count")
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
	maps.DeleteFunc(message.Headers, func(name string, _ any) bool { return isFailure(name) || name == passedHeader })
	message.Headers[ReplaysHeader] = nextCount(fmt.Sprint(message.Headers[ReplaysHeader]))
	return message
}

// withoutUserID moves the user_id property to a header.
func withoutUserID(message amqp.Publishing) amqp.Publishing {
	message.Headers[userIDHeader], message.UserId = message.UserId, ""
	return message
}

// routingKeys returns the keys by which the broker would dead-letter a message: its own, and those of a CC header.
func routingKeys(own string, headers amqp.Table) []string {
	keys := []string{own}
	copies, _ := headers["CC"].([]any)
	for _, entry := range copies {
		if key, ok := entry.(string); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

var fingerprintSeed = maphash.MakeSeed()

// fingerprint is the same for a message that was sent back and for the dead letter that it may become.
func fingerprint(m amqp.Publishing) uint64 {
	type identity struct {
		body                                  uint64
		messageID, correlationID, replayCount string
	}
	return maphash.Comparable(fingerprintSeed, identity{maphash.Bytes(fingerprintSeed, m.Body), m.MessageId, m.CorrelationId, fmt.Sprint(m.Headers[ReplaysHeader])})
}

// weight is all of a message's bytes.
func weight(m amqp.Publishing) int64 { return int64(len(m.Body) + propertiesSize(m)) }

// propertiesSize is the size of the frame that carries a message's properties and headers. Unlike a body, they cannot be split.
func propertiesSize(m amqp.Publishing) int {
	size := 22 // the frame's own fields
	if len(m.Headers) > 0 {
		size += fieldSize(m.Headers)
	}
	for _, text := range []string{m.ContentType, m.ContentEncoding, m.CorrelationId, m.ReplyTo, m.Expiration, m.MessageId, m.Type, m.UserId, m.AppId} {
		size += len(text) + min(1, len(text))
	}
	if !m.Timestamp.IsZero() {
		size += 8
	}
	return size + int(min(1, m.DeliveryMode)+min(1, m.Priority))
}

// fieldSize is a value's size in an AMQP table, less its type byte.
func fieldSize(value any) int {
	size := 4 // a length
	switch v := value.(type) {
	case nil:
		return 0
	case time.Time:
		return 8
	case string:
		size += len(v)
	case []byte:
		size += len(v)
	case []any:
		for _, item := range v {
			size += 1 + fieldSize(item)
		}
	case amqp.Table:
		for name, item := range v {
			size += 2 + len(name) + fieldSize(item)
		}
	default:
		return binary.Size(v)
	}
	return size
}
