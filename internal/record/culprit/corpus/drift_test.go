package corpus

import (
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/read/kafka"
	"github.com/poisonwatch/poisonwatch/internal/record/drift"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const pollInterval = 15 * time.Second

// replayed is a topic of one partition that a sampler has watched from its first record on.
type replayed struct {
	records []snapshot.Scanned
	sampler *drift.Sampler
	polls   int
	open    bool
}

func (r *replayed) fetch(_ context.Context, fetches []snapshot.Fetch, _ kafka.Budget, _ kafka.Keep) []snapshot.Fetched {
	answers := make([]snapshot.Fetched, len(fetches))
	for i, f := range fetches {
		answers[i].Next = f.Until
		for _, record := range r.records[f.From:f.Until] {
			answers[i].Records = append(answers[i].Records, record.Record)
		}
	}
	return answers
}

// play writes the records at a pace, and returns the changes that were opened.
func (r *replayed) play(perPoll int) (opened []drift.Change) {
	r.sampler = drift.New(r.fetch, nil)
	defer r.sampler.Close()
	for written := 0; written < len(r.records)+8*perPoll; written += perPoll {
		r.polls++
		end := int64(min(written, len(r.records)))
		topic := &snapshot.Topic{Name: "events", Logs: []snapshot.Log{{Read: true, Stable: end, End: end}}}
		changes := r.sampler.Sample(r.records[0].Time.Add(time.Duration(r.polls)*pollInterval), []*snapshot.Topic{topic}, true)
		r.sampler.Wait()
		if !r.open {
			opened = append(opened, changes...)
		}
		r.open = len(changes) > 0
	}
	return opened
}

// TestPayloadChanges replays each stream as it is, at three paces, and then with a release near its end.
func TestPayloadChanges(t *testing.T) {
	t.Parallel()
	sources := eventSources(t)
	for _, perPoll := range []int{1, 10, 100} {
		var tickets, polls int
		var found ratio
		for _, src := range sources {
			if !regexp.MustCompile(*only).MatchString(src.name) {
				continue
			}
			s := src.streamOf(rand.New(rand.NewPCG(1, uint64(perPoll))), src.inOrder[:min(len(src.inOrder), *rounds*600)], 0)
			innocent := &replayed{records: s.records}
			for _, change := range innocent.play(perPoll) {
				tickets++
				t.Logf("  FALSE TICKET %s: %+v", src.name, change.Evidence)
			}
			polls += innocent.polls

			const before, after = 1000, 200
			if len(s.records) < before+after {
				continue
			}
			s.records, s.commit = s.records[:before+after], before
			what := s.release(src.faults)
			opened := (&replayed{records: s.records}).play(perPoll)
			isFound := slices.ContainsFunc(opened, func(c drift.Change) bool { return c.Offset >= before })
			if found.add(isFound); !isFound && *misses {
				t.Logf("  MISSED %s: %s", src.name, what)
			}
		}
		days := (time.Duration(polls) * pollInterval).Hours() / 24
		t.Logf("%3d records a poll: %d false tickets in %.1f topic-days; releases found %v", perPoll, tickets, days, found)
		if tickets > 0 || found.percent() < 95 {
			t.Errorf("at %d records a poll, want no false ticket, and at least 95%% of the releases", perPoll)
		}
	}
}

// release gives each waiting record the same fault, as far as it applies.
func (s *stream) release(faults []change) string {
	fault, seed := pick(s.Rand, faults...), s.Uint64()
	all := s.records
	for at := s.commit; at < len(all); at++ {
		// The last few earlier records say which fields are always there.
		one := &stream{source: s.source, Rand: rand.New(rand.NewPCG(seed, 0)), records: append(slices.Clone(all[s.commit-20:s.commit]), all[at]), commit: 20}
		fault.apply(one, one.commit)
		all[at] = one.records[one.commit]
	}
	return fault.name
}
