package rabbitmq

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"math"
	"net/http"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// The oldest ten messages, put back in place, with their bodies cut to one byte.
const peekRequest = `{"count":10,"ackmode":"ack_requeue_true","encoding":"base64","truncate":1}`

const peekSubject = "message headers"

// Peek reads the headers of a queue's oldest messages. It refuses any queue but a classic one:
// on a quorum queue a peek counts as a failed delivery, and enough of them delete the message.
func (r *Reader) Peek(ctx context.Context, q *snapshot.Queue) ([]snapshot.Peeked, *snapshot.Problem) {
	// The server would resolve the names . and .. as steps in the path, and reach another queue.
	if q.Type != snapshot.Classic || isDots(q.Name) || isDots(q.VHost) {
		return nil, &snapshot.Problem{Kind: snapshot.Unavailable, What: peekSubject, Cause: "a peek would not be safe", Optional: true}
	}
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	var messages []struct {
		Redelivered bool
		Properties  object
	}
	if err := r.api.call(ctx, http.MethodPost, queuePath(q.VHost, q.Name)+"/get", strings.NewReader(peekRequest), &messages); err != nil {
		return nil, r.peekProblem(err)
	}
	peeked := make([]snapshot.Peeked, len(messages))
	for i, m := range messages {
		peeked[i] = readHeaders(m.Properties["headers"])
		peeked[i].Redelivered = m.Redelivered
	}
	return peeked, nil
}

func isDots(name string) bool { return name == "." || name == ".." }

func (r *Reader) peekProblem(err error) *snapshot.Problem {
	p := r.diagnose(peekSubject, err)
	switch {
	case hasStatus(err, http.StatusUnauthorized):
		p.Kind, p.Cause = snapshot.Permission, "the user has no read permission on the queue"
		p.Fix = "grant read on the error queues, which also allows a purge, or switch header sampling off"
	case hasStatus(err, http.StatusNotFound):
		p.Kind, p.Cause, p.Fix = snapshot.Unavailable, "the queue was deleted after it was listed", ""
	}
	p.Optional = true
	return &p
}

// readHeaders takes a message's header table as the API renders it. AMQP's types are lost there, so they are inferred.
func readHeaders(raw json.RawMessage) (p snapshot.Peeked) {
	var table map[string]any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if decoder.Decode(&table) != nil {
		return p // no headers
	}
	p.HeaderBytes = encodedSize(table, false)
	for name, value := range table {
		if text, ok := value.(string); ok {
			p.Headers = append(p.Headers, snapshot.Header{Name: name, Value: headerBytes(text)})
		}
	}
	if deaths, _ := table["x-death"].([]any); len(deaths) > 0 {
		latest, _ := deaths[0].(map[string]any)
		p.DeathReason, _ = latest["reason"].(string)
	}
	return p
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
