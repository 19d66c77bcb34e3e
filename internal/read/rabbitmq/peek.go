package rabbitmq

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// sampleSize is how many messages a sample of an error queue takes.
	sampleSize = 10
	// maxBodyBytes is where a body that was asked for is cut.
	maxBodyBytes = 4096

	peekSubject = "message headers"
)

// Peek reads the headers of a queue's oldest ten messages.
func (r *Reader) Peek(ctx context.Context, q *snapshot.Queue) ([]snapshot.Peeked, *snapshot.Problem) {
	return r.PeekMany(ctx, q, sampleSize)
}

// PeekMany reads the headers of up to count of a queue's oldest ready messages, and puts the messages back in place.
// It refuses a quorum queue that may have a delivery limit: a peek counts as a failed delivery, and enough of
// them delete the message. One with no limit may put the messages at its back.
func (r *Reader) PeekMany(ctx context.Context, q *snapshot.Queue, count int) ([]snapshot.Peeked, *snapshot.Problem) {
	return r.peek(ctx, q, count, false)
}

// PeekWithBodies is PeekMany with the first 4 KiB of each body.
func (r *Reader) PeekWithBodies(ctx context.Context, q *snapshot.Queue, count int) ([]snapshot.Peeked, *snapshot.Problem) {
	return r.peek(ctx, q, count, true)
}

func (r *Reader) peek(ctx context.Context, q *snapshot.Queue, count int, withBodies bool) ([]snapshot.Peeked, *snapshot.Problem) {
	// The server would resolve the names . and .. as steps in the path, and reach another queue.
	if q.Type != snapshot.Classic && !q.NoDeliveryLimit || isDots(q.Name) || isDots(q.VHost) {
		return nil, &snapshot.Problem{Kind: snapshot.Unavailable, What: peekSubject, Cause: "a peek would not be safe", Optional: true}
	}
	const timePerMessage = 5 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, r.cfg.Timeout+time.Duration(count)*timePerMessage)
	defer cancel()
	bodyBytes := 1 // the least that the API can be asked for
	if withBodies {
		bodyBytes = maxBodyBytes
	}
	request := fmt.Sprintf(`{"count":%d,"ackmode":"ack_requeue_true","encoding":"base64","truncate":%d}`, count, bodyBytes)
	var messages []fetchedMessage
	if err := r.api.call(ctx, http.MethodPost, queuePath(q.VHost, q.Name)+"/get", strings.NewReader(request), &messages); err != nil {
		return nil, r.peekProblem(err)
	}
	peeked := make([]snapshot.Peeked, len(messages))
	for i, m := range messages {
		peeked[i] = m.observed()
		if withBodies {
			peeked[i].Body = m.Payload
		}
	}
	return peeked, nil
}

func isDots(name string) bool { return name == "." || name == ".." }

func (r *Reader) peekProblem(err error) *snapshot.Problem {
	p := r.diagnose(peekSubject, err)
	switch {
	case hasStatus(err, http.StatusUnauthorized):
		p.Kind, p.Cause = snapshot.Permission, "the user has no read permission on the queue"
		p.Fix = "log in as a user with read on the queue, which also allows a purge, or switch any header sampling off"
	case hasStatus(err, http.StatusNotFound):
		p.Kind, p.Cause, p.Fix = snapshot.Unavailable, "the queue was deleted after it was listed", ""
	}
	p.Optional = true
	return &p
}
