package collectors

import "github.com/poisonwatch/poisonwatch/internal/snapshot"

// sourceState is a source at one moment. A scrape walks it several times, while polls go on.
type sourceState struct {
	*Source
	last  *published
	stale bool
}

func statesOf(sources []*Source) []sourceState {
	states := make([]sourceState, len(sources))
	for i, s := range sources {
		last := s.latest.Load()
		states[i] = sourceState{s, last, s.isStale(last)}
	}
	return states
}

func (s sourceState) collect(out *series) {
	last := s.last
	out.add(sourcePolls, float64(last.polls), s.system)
	for _, kind := range snapshot.ProblemKinds {
		out.add(sourceErrors, float64(last.errors[kind]), s.system, string(kind))
	}
	if last.result == nil {
		return
	}
	health := last.result.health()
	out.add(sourceUp, truth(health.Up), s.system)
	out.add(sourceComplete, truth(health.Complete() && !s.stale), s.system)
	out.add(sourcePollDuration, last.took.Seconds(), s.system)
	if !last.lastSuccess.IsZero() {
		out.add(sourceLastSuccess, timestamp(last.lastSuccess), s.system)
	}
	if s.stale {
		return // as in an outage: the rules hold their alerts while the series are missing
	}
	out.room-- // for the series that follows
	last.result.collect(out)
	out.add(sourceSeriesDropped, float64(out.dropped), s.system)
}
