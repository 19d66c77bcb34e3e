package watch

import (
	"log/slog"
	"maps"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// maxLoggedProblems keeps one bad poll from flooding the log. The status page lists the rest.
const maxLoggedProblems = 20

type problemKey struct {
	kind snapshot.ProblemKind
	what string
}

// remindAfter is how long an optional problem must be absent to be news again. It shows
// only in polls that try the refinement, such as a probe.
const remindAfter = time.Hour

// problemLog logs a problem when it starts, not at every poll.
type problemLog struct {
	logger *slog.Logger
	// known holds the problems that are no news, and until when.
	known   map[problemKey]time.Time
	down    bool
	healthy bool
}

func newProblemLog(logger *slog.Logger) *problemLog {
	return &problemLog{logger: logger, known: map[problemKey]time.Time{}}
}

func (l *problemLog) update(health snapshot.Health) {
	// One outage shows as a reset, then refusals, then time-outs. Its first cause is enough,
	// unless the broker is back and turns us away.
	stillDown := l.down && !health.Up
	fresh := 0
	for _, p := range health.Problems {
		key := problemKey{p.Kind, p.What}
		_, known := l.known[key]
		if l.known[key] = health.At; p.Optional {
			l.known[key] = health.At.Add(remindAfter)
		}
		if known || stillDown && (p.Kind == snapshot.Unreachable || p.Kind == snapshot.Timeout) {
			continue
		}
		if fresh++; fresh <= maxLoggedProblems {
			l.write(p, health.Up)
		}
	}
	if fresh > maxLoggedProblems {
		l.logger.Warn("More could not be read; the status page lists it", "count", fresh-maxLoggedProblems)
	}
	if health.Complete() && !l.healthy {
		l.logger.Info("Source is up and fully read")
	}
	if !stillDown {
		maps.DeleteFunc(l.known, func(_ problemKey, until time.Time) bool { return until.Before(health.At) })
	}
	l.down, l.healthy = !health.Up, health.Complete()
}

func (l *problemLog) write(p snapshot.Problem, up bool) {
	logger := l.logger.With("what", p.What, "cause", p.Cause)
	if p.Fix != "" {
		logger = logger.With("fix", p.Fix)
	}
	switch {
	case !up:
		logger.Error("Source is down")
	case p.Optional:
		logger.Info("Source is read with less detail")
	default:
		logger.Warn("Source is partly unread")
	}
}
