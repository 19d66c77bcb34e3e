// Package dismissed writes and reads the file of RabbitMQ dead letters that replay --dismiss has taken out of their queue: one JSON object a line.
// It may hold their only copy, so a field may be added but never changed.
package dismissed

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Message is a RabbitMQ message and the queue that it was taken from.
type Message struct {
	amqp.Delivery
	Queue snapshot.QueueID
	// ID tells a line that is there twice from two messages that are alike.
	ID string
}

type messageLine struct {
	Kind       string     `json:"kind"`
	ID         string     `json:"id"`
	VHost      text       `json:"vhost"`
	Queue      text       `json:"queue"`
	Exchange   text       `json:"exchange"`
	RoutingKey text       `json:"routing_key"`
	Properties properties `json:"properties"`
	Headers    []field    `json:"headers"`
	Body       *[]byte    `json:"body"`
}

type properties struct {
	ContentType     text   `json:"content_type,omitempty"`
	ContentEncoding text   `json:"content_encoding,omitempty"`
	DeliveryMode    uint8  `json:"delivery_mode,omitempty"`
	Priority        uint8  `json:"priority,omitempty"`
	CorrelationID   text   `json:"correlation_id,omitempty"`
	ReplyTo         text   `json:"reply_to,omitempty"`
	Expiration      text   `json:"expiration,omitempty"`
	MessageID       text   `json:"message_id,omitempty"`
	Timestamp       *int64 `json:"timestamp,omitempty"`
	Type            text   `json:"type,omitempty"`
	UserID          text   `json:"user_id,omitempty"`
	AppID           text   `json:"app_id,omitempty"`
}

func toMessageLine(m Message) (messageLine, error) {
	headers, err := tableFields(m.Headers)
	l := messageLine{
		Kind: "dismissed", ID: m.ID, VHost: text(m.Queue.VHost), Queue: text(m.Queue.Name), Exchange: text(m.Exchange), RoutingKey: text(m.RoutingKey),
		Headers: headers, Body: new(append([]byte{}, m.Body...)),
		Properties: properties{
			ContentType: text(m.ContentType), ContentEncoding: text(m.ContentEncoding), DeliveryMode: m.DeliveryMode, Priority: m.Priority,
			CorrelationID: text(m.CorrelationId), ReplyTo: text(m.ReplyTo), Expiration: text(m.Expiration), MessageID: text(m.MessageId),
			Type: text(m.Type), UserID: text(m.UserId), AppID: text(m.AppId),
		},
	}
	if !m.Timestamp.IsZero() {
		l.Properties.Timestamp = new(m.Timestamp.Unix())
	}
	return l, err
}

func (l messageLine) message() (Message, error) {
	if l.ID == "" || l.VHost == "" || l.Queue == "" || l.Body == nil {
		return Message{}, errors.New("it needs the fields id, vhost, queue and body")
	}
	headers, err := tableOf(l.Headers)
	p := l.Properties
	m := Message{ID: l.ID, Queue: snapshot.QueueID{VHost: string(l.VHost), Name: string(l.Queue)}, Delivery: amqp.Delivery{
		Exchange: string(l.Exchange), RoutingKey: string(l.RoutingKey), Headers: headers, Body: *l.Body,
		ContentType: string(p.ContentType), ContentEncoding: string(p.ContentEncoding), DeliveryMode: p.DeliveryMode, Priority: p.Priority,
		CorrelationId: string(p.CorrelationID), ReplyTo: string(p.ReplyTo), Expiration: string(p.Expiration), MessageId: string(p.MessageID),
		Type: string(p.Type), UserId: string(p.UserID), AppId: string(p.AppID),
	}}
	if p.Timestamp != nil {
		m.Timestamp = time.Unix(*p.Timestamp, 0)
	}
	return m, err
}

// text is an AMQP string. That may hold any bytes, and a JSON string only UTF-8.
type text string

type binaryText struct {
	Bytes []byte `json:"base64"`
}

func (t text) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(t)) {
		return json.Marshal(string(t))
	}
	return json.Marshal(binaryText{[]byte(t)})
}

func (t *text) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(t))
	}
	var binary binaryText
	err := json.Unmarshal(data, &binary)
	*t = text(binary.Bytes)
	return err
}

// field is a header, or an item of an array. It names its type, since a consumer tells an int32 from an int64.
type field struct {
	Name  text            `json:"name,omitempty"`
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

// value is what the AMQP library keeps in a table.
type value = any

func tableFields(table amqp.Table) (_ []field, err error) {
	fields := make([]field, len(table))
	for i, name := range slices.Sorted(maps.Keys(table)) {
		if fields[i], err = fieldOf(table[name]); err != nil {
			return nil, err
		}
		fields[i].Name = text(name)
	}
	return fields, nil
}

func fieldOf(original value) (f field, err error) {
	var plain value
	switch v := original.(type) {
	case nil:
		f.Type = "void"
	case bool, int8, uint8, int16, uint16, int32, uint32, int64:
		f.Type, plain = fmt.Sprintf("%T", v), v
	case float32, float64:
		f.Type, plain = fmt.Sprintf("%T", v), fmt.Sprint(v) // JSON has no number for NaN
	case string:
		f.Type, plain = "string", text(v)
	case []byte:
		f.Type, plain = "bytes", v
	case time.Time:
		f.Type, plain = "timestamp", v.Unix()
	case amqp.Decimal:
		f.Type, plain = "decimal", decimal(v)
	case amqp.Table:
		f.Type = "table"
		plain, err = tableFields(v)
	case []value:
		items := make([]field, len(v))
		for i := 0; i < len(v) && err == nil; i++ {
			items[i], err = fieldOf(v[i])
		}
		f.Type, plain = "array", items
	default:
		err = fmt.Errorf("a header of the type %T cannot be saved", v)
	}
	if err == nil {
		f.Value, err = json.Marshal(plain)
	}
	return f, err
}

type decimal struct {
	Scale uint8 `json:"scale"`
	Value int32 `json:"value"`
}

func tableOf(fields []field) (_ amqp.Table, err error) {
	table := make(amqp.Table, len(fields))
	for _, f := range fields {
		if table[string(f.Name)], err = f.value(); err != nil {
			return nil, err
		}
	}
	return table, nil
}

func (f field) value() (value, error) {
	switch f.Type {
	case "void":
		return nil, nil
	case "bool":
		return decoded[bool](f)
	case "int8":
		return decoded[int8](f)
	case "uint8":
		return decoded[uint8](f)
	case "int16":
		return decoded[int16](f)
	case "uint16":
		return decoded[uint16](f)
	case "int32":
		return decoded[int32](f)
	case "uint32":
		return decoded[uint32](f)
	case "int64":
		return decoded[int64](f)
	case "bytes":
		return decoded[[]byte](f)
	case "float32":
		number, err := f.float(32)
		return float32(number), err
	case "float64":
		return f.float(64)
	case "string":
		t, err := decoded[text](f)
		return string(t), err
	case "timestamp":
		seconds, err := decoded[int64](f)
		return time.Unix(seconds, 0), err
	case "decimal":
		d, err := decoded[decimal](f)
		return amqp.Decimal(d), err
	case "table":
		fields, err := decoded[[]field](f)
		if err != nil {
			return nil, err
		}
		return tableOf(fields)
	case "array":
		fields, err := decoded[[]field](f)
		items := make([]value, len(fields))
		for i := 0; i < len(fields) && err == nil; i++ {
			items[i], err = fields[i].value()
		}
		return items, err
	}
	return nil, fmt.Errorf("a header has the unknown type %q", f.Type)
}

func (f field) float(bits int) (float64, error) {
	digits, err := decoded[string](f)
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(digits, bits)
}

func decoded[T any](f field) (v T, err error) {
	err = json.Unmarshal(f.Value, &v)
	return v, err
}
