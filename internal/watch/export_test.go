package watch

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const MinPause = minPause

// BoundDeadLettersOnlyBySize lifts a poll's limit on the time for counting them. The test must not be a parallel one.
func BoundDeadLettersOnlyBySize(t *testing.T) {
	usual := deadLetterBudget
	deadLetterBudget.Time = time.Hour
	t.Cleanup(func() { deadLetterBudget = usual })
}

func NewSleeper(name string, pollTakes time.Duration) *Source {
	return newSource("kafka", name, 100, "", sleeper(pollTakes), Options{Logger: slog.New(slog.DiscardHandler)})
}

// sleeper is a cluster whose polls take a fixed time.
type sleeper time.Duration

func (s sleeper) close() {}

func (s sleeper) remember(*state) {}

func (s sleeper) poll(ctx context.Context, _ func([]string) *state) *Result {
	select {
	case <-ctx.Done():
	case <-time.After(time.Duration(s)):
	}
	return &Result{Health: snapshot.Health{At: time.Now(), Up: true}}
}

// Pause makes the source find that its last heartbeat was 135 s ago, as it does after SIGSTOP.
func (s *Source) Pause() {
	s.pauses.mu.Lock()
	defer s.pauses.mu.Unlock()
	s.pauses.lastBeat = s.pauses.lastBeat.Add(-135 * time.Second)
}
