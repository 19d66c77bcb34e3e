package queuewatch

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// sources finds the queue whose failures fill a shared error queue or a framework's delay queue. Its consumer acknowledges
// each message and publishes a copy, so nothing but the rates connects the two: its acknowledgements keep step with those
// publishes, and no other queue's do.
//
// Two timers keep step by chance. So if the other queues handle enough to have filled an error queue, the two rates must
// also rise and fall together, or the consumer's own channel must publish.
type sources struct {
	matches map[string]match
	// messages is the depth at the last poll, and publishedAt when a publish last showed.
	messages    int64
	publishedAt time.Time
}

// match is a time for which one queue has kept step. Its JSON names are a stored format.
type match struct {
	Since time.Time `json:"since"`
	// The counts are from From on. They are halved now and then, so that a long match still ends soon after the failures do.
	From      time.Time `json:"from"`
	Settled   float64   `json:"settled"`
	Rejected  float64   `json:"rejected"`
	Published float64   `json:"published"`
	// Kept is by how much the queue that is published to has grown.
	Kept float64 `json:"kept"`
	// Others counts what the other work queues have settled.
	Others float64 `json:"others,omitempty"`
	// Last holds the three counts of the last poll. Together scores the polls at which the first two changed alike.
	Last     [3]int64 `json:"last,omitzero"`
	Together float64  `json:"together,omitempty"`
	// Established is set once it has lasted too long for chance.
	Established bool `json:"established"`
}

const (
	// mostSinks bounds how many queues of a virtual host are compared with all the others.
	mostSinks     = 8
	leastInAMatch = 20
	leastTogether = 4
	// fromOthers is the share of the publishes that may be the failures of other queues.
	fromOthers         = 0.02
	statisticsInterval = snapshot.StatisticsInterval
)

// slack is by how much the two counts may differ because they are not from one moment.
func (m match) slack(now time.Time) float64 {
	return 2 + m.Published*float64(statisticsInterval)/float64(max(now.Sub(m.From), statisticsInterval))
}

// keepsStep is strict, because among many queues one is likely to have about the same rate by chance.
func (m match) keepsStep(now time.Time) bool {
	return m.Settled <= m.Published+m.slack(now) && m.Settled >= m.Published*(1-fromOthers)-m.slack(now)
}

// compare scores a poll's counts. A timer's count varies by one, and a poll that comes late raises all three.
func (m *match) compare(settled, published, others int64) {
	change := func(by, least int64) int64 { return max(-1, min(1, by/least)) }
	own := change(settled-m.Last[0], 2)
	if own == 0 || own != change(others-m.Last[2], max(2, others/5)) {
		m.Together = max(0, m.Together+cmp.Or(float64(own*change(published-m.Last[1], 2)), -0.25))
	}
	m.Last, m.Others = [3]int64{settled, published, others}, m.Others+float64(others)
}

// goesRound tells messages that circle through a delay queue from messages that pass through it once on their way in.
// Those that circle pile up in it, or are rejected in the end, and meanwhile come out of it again and again.
func (m match) goesRound(now time.Time) bool {
	fresh := m.Kept + m.Rejected
	return fresh > 2*(m.slack(now)+fromOthers*m.Published) && m.Published-m.Kept >= fresh
}

// noteCopies marks each work queue of which all acknowledged messages are copied into a shared error queue or a delay queue.
func (t *Tracker) noteCopies(listed []judged, exchanges snapshot.Exchanges) {
	var sinks []*judged
	for i := range listed {
		j := &listed[i]
		if j.Flow == nil || !j.inGraph.IsNamedLikeDelay() && j.Role.Kind != topology.Delay && (j.Role.Kind != topology.Error || j.Role.NamedAfter != "") {
			continue
		}
		s := &j.past.sources
		if j.published > 0 || j.wasRecalled {
			s.publishedAt = t.now
		}
		if t.now.Sub(s.publishedAt) > j.past.stallAfter {
			s.matches, s.messages = nil, j.Depth.Messages
			continue
		}
		sinks = append(sinks, j)
	}
	slices.SortStableFunc(sinks, func(a, b *judged) int {
		return cmp.Compare(b.Depth.Messages-b.past.sources.messages+b.published, a.Depth.Messages-a.past.sources.messages+a.published)
	})
	for i, sink := range sinks {
		s := &sink.past.sources
		if i >= mostSinks {
			s.matches = nil
		} else if source := s.observe(t.now, sink, listed, boundAlike(exchanges, sink.Name)); source != nil {
			source.FailsInto = sink.Name
		}
		s.messages = sink.Depth.Messages
	}
}

// boundAlike returns the queues that may get the same messages as one queue, and so keep step with it however healthy they are.
func boundAlike(exchanges snapshot.Exchanges, queue string) map[string]bool {
	alike := map[string]bool{}
	for _, x := range exchanges {
		keys := map[string]bool{}
		for _, b := range x.Bindings {
			if !b.ToExchange && b.Destination == queue {
				keys[b.Key] = true
			}
		}
		for _, b := range x.Bindings {
			if keys[b.Key] || len(keys) > 0 && x.Type == "fanout" {
				alike[b.Destination] = true
			}
		}
	}
	return alike
}

// observe takes a poll, and returns the source if the rates leave no doubt.
func (s *sources) observe(now time.Time, sink *judged, listed []judged, siblings map[string]bool) *judged {
	matches := make(map[string]match, len(s.matches))
	var found []*judged
	var allSettled int64
	for i := range listed {
		if j := &listed[i]; j.Flow != nil && j.Role.Kind == topology.Work {
			allSettled += j.Flow.Grown.Settled
		}
	}
	for i := range listed {
		j := &listed[i]
		m, known := s.matches[j.Name]
		switch {
		case known && (j.Flow == nil || j.Flow.Interrupted || sink.Flow.Interrupted):
			if matches[j.Name] = m; m.Established && j.Flow != nil { // the counts of such a poll say nothing either way
				found = append(found, j)
			}
			continue
		case j.Flow == nil || j.Role.Kind != topology.Work || j.inGraph.IsNamedLikeDelay() || siblings[j.Name]:
			continue
		case !known && j.Flow.Grown.Settled > 0 && sink.published > 0:
			matches[j.Name] = match{Since: now, From: now}
			continue
		case !known:
			continue
		}
		m.Settled, m.Rejected, m.Published = m.Settled+float64(j.Flow.Grown.Settled), m.Rejected+float64(j.Flow.Rejected), m.Published+float64(sink.Flow.Grown.Published)
		if m.compare(j.Flow.Grown.Settled, sink.Flow.Grown.Published, allSettled-j.Flow.Grown.Settled); !sink.wasRecalled {
			m.Kept += float64(sink.Depth.Messages - s.messages)
		}
		if !m.keepsStep(now) {
			continue
		}
		stallAfter := j.past.stallAfter
		if span := now.Sub(m.From); span > 3*max(stallAfter, time.Minute) {
			m.From, m.Settled, m.Rejected, m.Published, m.Kept, m.Others = now.Add(-span/2), m.Settled/2, m.Rejected/2, m.Published/2, m.Kept/2, m.Others/2
		}
		m.establish(now, sink, j)
		if matches[j.Name] = m; m.Established {
			found = append(found, j)
		}
	}
	s.matches = matches
	return s.onlySource(now, sink, found)
}

// establish decides whether a queue that keeps step has done so for long enough, and leaves no doubt.
func (m *match) establish(now time.Time, sink, j *judged) {
	stallAfter := j.past.stallAfter
	// The look is asked for a little early, so that it delays nothing.
	if lacks := max(stallAfter*3/5, 10*statisticsInterval) - now.Sub(m.Since); !m.Established && m.Published >= leastInAMatch && lacks <= stallAfter/10 {
		inDoubt := sink.Role.Kind == topology.Error && m.Others >= m.Published-m.slack(now) && m.Together < leastTogether && !j.past.consumersPublish
		m.Established = lacks <= 0 && !inDoubt
		j.past.mayBeSource = j.past.mayBeSource || inDoubt
	}
}

// onlySource chooses among the queues that keep step: the one that has done so twice as long as any other, or nil.
func (s *sources) onlySource(now time.Time, sink *judged, found []*judged) *judged {
	age := func(j *judged) time.Duration { return now.Sub(s.matches[j.Name].Since) }
	slices.SortFunc(found, func(a, b *judged) int { return cmp.Compare(age(b), age(a)) })
	if len(found) == 0 || len(found) > 1 && age(found[0]) < 2*age(found[1]) || sink.Role.Kind != topology.Error && !s.matches[found[0].Name].goesRound(now) {
		return nil
	}
	return found[0]
}

// established returns a copy of the matches that are worth keeping through a restart.
func (s *sources) established() map[string]match {
	kept := maps.Clone(s.matches)
	maps.DeleteFunc(kept, func(_ string, m match) bool { return m.Published < leastInAMatch })
	return kept
}
