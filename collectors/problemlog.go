package collectors

import (
	"log/slog"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// maxLoggedProblems keeps one bad poll from flooding the log. The status page lists the rest.
const maxLoggedProblems = 20

type problemKey struct {
	kind snapshot.ProblemKind
	what string
}

// problemLog logs a problem when it starts, not at every poll.
type problemLog struct {
	logger  *slog.Logger
	known   map[problemKey]bool
	down    bool
	healthy bool
}

func newProblemLog(logger *slog.Logger) *problemLog { return &problemLog{logger: logger} }

func (l *problemLog) update(health snapshot.Health) {
	// One outage shows as a reset, then refusals, then time-outs. Its first cause is enough,
	// unless the broker is back and turns us away.
	stillDown := l.down && !health.Up
	current := make(map[problemKey]bool, len(health.Problems))
	fresh := 0
	for _, p := range health.Problems {
		key := problemKey{p.Kind, p.What}
		current[key] = true
		if l.known[key] || stillDown && (p.Kind == snapshot.Unreachable || p.Kind == snapshot.Timeout) {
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
	if stillDown {
		for key := range l.known {
			current[key] = true
		}
	}
	l.known, l.down, l.healthy = current, !health.Up, health.Complete()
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
