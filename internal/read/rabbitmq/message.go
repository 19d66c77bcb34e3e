package rabbitmq

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// fetchedMessage is a message as the API renders it.
type fetchedMessage struct {
	Exchange     string
	RoutingKey   string `json:"routing_key"`
	Redelivered  bool
	Properties   object
	Payload      []byte
	PayloadBytes int64 `json:"payload_bytes"`
}

func (m fetchedMessage) observed() snapshot.Peeked {
	p := snapshot.Peeked{
		MessageID: fieldOrZero[string](m.Properties, "message_id"), CorrelationID: fieldOrZero[string](m.Properties, "correlation_id"),
		Type: fieldOrZero[string](m.Properties, "type"), Timestamp: timeField(m.Properties, "timestamp"),
		Exchange: m.Exchange, RoutingKey: m.RoutingKey, Redelivered: m.Redelivered, BodyBytes: m.PayloadBytes,
	}
	p.Headers, p.HeaderBytes = readHeaders(m.Properties["headers"])
	for _, death := range fieldOrZero[[]object](fieldOrZero[object](m.Properties, "headers"), "x-death") {
		p.Deaths = append(p.Deaths, snapshot.Death{
			Queue: fieldOrZero[string](death, "queue"), Reason: fieldOrZero[string](death, "reason"), Count: fieldOrZero[int64](death, "count"),
			Exchange: fieldOrZero[string](death, "exchange"), RoutingKeys: fieldOrZero[[]string](death, "routing-keys"), At: timeField(death, "time"),
		})
	}
	return p
}

// timeField reads an AMQP timestamp. The standard says seconds, but many publishers write milliseconds.
func timeField(o object, key string) time.Time {
	const year5000 = 1e11 // in seconds
	switch stamp := fieldOrZero[int64](o, key); {
	case stamp <= 0:
		return time.Time{}
	case stamp > year5000:
		return time.UnixMilli(stamp)
	default:
		return time.Unix(stamp, 0)
	}
}

// readHeaders returns the headers that hold text, and the encoded size of all headers.
// The API's JSON has lost AMQP's types, so they are inferred.
func readHeaders(raw json.RawMessage) (texts []snapshot.Header, size int) {
	var table map[string]any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if decoder.Decode(&table) != nil {
		return nil, 0 // no headers
	}
	for name, value := range table {
		if text, ok := value.(string); ok {
			texts = append(texts, snapshot.Header{Name: name, Value: headerBytes(text)})
		}
	}
	return texts, encodedSize(table, false)
}

// encodedSize is a value's size in an AMQP 0-9-1 table, less its type byte. Clients write an integer
// in 4 bytes where it fits; the broker writes those of x-death, which are wide, in 8.
func encodedSize(value any, wide bool) int {
	size := 4 // a length, or a 32-bit integer
	switch v := value.(type) {
	case nil:
		return 0
	case bool:
		return 1
	case json.Number:
		if n, err := v.Int64(); wide || err != nil || n > math.MaxInt32 || n < math.MinInt32 {
			return 8
		}
	case string:
		size += len(headerBytes(v))
	case []any:
		for _, item := range v {
			size += 1 + encodedSize(item, wide)
		}
	case map[string]any:
		for name, item := range v {
			size += 1 + len(name) + 1 + encodedSize(item, wide || name == "x-death")
		}
	}
	return size
}

func headerBytes(text string) []byte {
	if encoded, ok := strings.CutPrefix(text, "Not UTF-8, base64 is: "); ok {
		if raw, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			return raw
		}
	}
	return []byte(text)
}
