package stall

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// springDueHeader holds the milliseconds since 1970, big-endian, in as few bytes as they need.
	springDueHeader = "retry_topic-backoff-timestamp"
	// SmallRye (Quarkus) marks a retry with such headers, and puts the delay into the topic's name.
	smallRyeHeaderPrefix = "delayed-retry-"
	// maxRetryDelay is Kafka's default retention. A later due time is taken for nonsense, or it would hide a stall for good.
	maxRetryDelay = 7 * 24 * time.Hour
)

var smallRyeTopic = regexp.MustCompile(`_retry_(\d+)$`)

// retryDueAt returns the time before which a framework's consumer leaves a retry alone, or zero for any other record.
func retryDueAt(topic string, record snapshot.Record, now time.Time) time.Time {
	var due time.Time
	// Each hop adds a header, and the last one counts.
	for _, header := range slices.Backward(record.Headers) {
		if header.Name == springDueHeader && len(header.Value) <= 8 {
			due = time.UnixMilli(new(big.Int).SetBytes(header.Value).Int64())
			break
		}
		if strings.HasPrefix(header.Name, smallRyeHeaderPrefix) {
			if match := smallRyeTopic.FindStringSubmatch(topic); match != nil {
				delay, _ := time.ParseDuration(match[1] + "ms") // 0 if it overflows
				due = record.Time.Add(delay)
			}
			break
		}
	}
	if due.Sub(now) > maxRetryDelay {
		return time.Time{}
	}
	return due
}

func (h *History) retryNotDue(p place) bool {
	w := p.wait()
	return w != nil && h.now.ended.Before(w.probe.dueAt)
}

func (h *History) deadLettered(p place, offset int64) bool {
	return h.settings.DeadLettered != nil && h.settings.DeadLettered(p.group.seen.Name, p.topic.name, p.partition, offset)
}

// followTraces applies what the consumer's framework has left behind. A retry does not wait before it is due.
// A record that this group has dead-lettered is done, and the records after it begin a wait of their own.
func (h *History) followTraces(p place) {
	w := p.wait()
	switch {
	case w == nil || w.probe.state != recordFound:
	case h.retryNotDue(p):
		w.clock.restartFrom(w.clock.elapsed, h.now)
		w.startOver()
	case h.deadLettered(p, w.probe.offset):
		next := w.probe.offset + 1
		for next < p.log.now.Stable && h.deadLettered(p, next) {
			next++
		}
		p.still.clear, p.still.wait = next, nil
	}
}
