package lab

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Page is an event of PagerDuty's Events API v2.
type Page struct {
	RoutingKey string `json:"routing_key"`
	Incident   string `json:"dedup_key"`
	Action     string `json:"event_action"` // trigger or resolve
	Links      []struct{ Href, Text string }
	Payload    struct {
		Summary string
		Details struct{ Firing string } `json:"custom_details"`
	}
}

// SlackMessage is what Alertmanager posts to an incoming webhook.
type SlackMessage struct {
	Attachments [1]struct {
		Title, Text string
		Markup      []string `json:"mrkdwn_in"`
	}
}

// Inbox stands in for a service that takes JSON posts, such as PagerDuty or Slack.
type Inbox[T Page | SlackMessage] struct {
	URL string

	mu       sync.Mutex
	received []T
}

// NewInbox listens on loopback until the test ends.
func NewInbox[T Page | SlackMessage](t testing.TB) *Inbox[T] {
	inbox := &Inbox[T]{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var message T
		if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
			t.Errorf("a notification is not JSON: %v", err)
			return
		}
		inbox.mu.Lock()
		defer inbox.mu.Unlock()
		inbox.received = append(inbox.received, message)
		_, _ = w.Write([]byte("ok"))
	}))
	t.Cleanup(server.Close)
	inbox.URL = server.URL
	return inbox
}

// After returns the messages that came after the first n, oldest first.
func (i *Inbox[T]) After(n int) []T {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.received[n:])
}

// Matching returns the messages so far that match, oldest first.
func (i *Inbox[T]) Matching(match func(T) bool) []T {
	return slices.DeleteFunc(i.After(0), func(message T) bool { return !match(message) })
}

// Await waits for the first message that matches.
func (i *Inbox[T]) Await(t testing.TB, what string, match func(T) bool) T {
	t.Helper()
	Await(t, what, func() bool { return len(i.Matching(match)) > 0 })
	return i.Matching(match)[0]
}
