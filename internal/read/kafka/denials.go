package kafka

import (
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const retryDeniedAfter = time.Minute

// denials remembers the topics that we may not read, to spare the fetch budget and the broker's audit log.
type denials struct {
	mu sync.Mutex
	at map[string]time.Time
}

func (d *denials) note(topic string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.at == nil {
		d.at = map[string]time.Time{}
	}
	maps.DeleteFunc(d.at, func(_ string, at time.Time) bool { return time.Since(at) > retryDeniedAfter })
	d.at[topic] = time.Now()
}

// problem returns the refusal if it is recent, and otherwise nil.
func (d *denials) problem(topic string) *snapshot.Problem {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.at[topic]) > retryDeniedAfter {
		return nil
	}
	return recordsProblem(topic, kerr.TopicAuthorizationFailed)
}
