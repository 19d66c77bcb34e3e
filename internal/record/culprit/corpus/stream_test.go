package corpus

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/record/payload"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// A source is one shape of topic.
type source struct {
	name string
	real bool
	// draw returns up to n healthy records.
	draw func(r *rand.Rand, n int) []snapshot.Record
	// inOrder is all the records of a real source.
	inOrder []snapshot.Record
	schemas payload.Schemas
	// kindOf names a record's type of event. It is nil if the topic has one type.
	kindOf func(snapshot.Record) string
	// The changes that suit the source's format.
	faults, oddities, harmless []change
}

// A change rewrites a stream at one record, or from that record on. It reports false if it cannot apply there.
type change struct {
	name  string
	apply func(s *stream, at int) bool
}

// A stream is one partition with a group's commit in it. A record's offset is its index.
type stream struct {
	*source
	*rand.Rand
	records []snapshot.Scanned
	commit  int
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (src *source) newStream(r *rand.Rand) *stream {
	earlier, waiting := pick(r, 1000, 1000, 1000, 1000, 1000, 1000, 300, 100, 30, 0), pick(r, 20, 100, 400, 400, 1000, 3000)
	records := src.draw(r, earlier+waiting)
	return src.streamOf(r, records, min(earlier, max(len(records)-waiting, len(records)*2/3)))
}

func (src *source) streamOf(r *rand.Rand, records []snapshot.Record, commit int) *stream {
	s := &stream{source: src, Rand: r, commit: commit}
	for i, record := range records {
		record.Offset, record.Time = int64(i), time.Unix(1_700_000_000+int64(i), 0)
		s.records = append(s.records, snapshot.Scanned{Record: record, LastOffset: record.Offset})
	}
	return s
}

// further picks a waiting record past the one at the commit.
func (s *stream) further() int { return s.commit + 1 + s.IntN(len(s.records)-s.commit-1) }

// mutate applies one of the changes, and returns its name, or "" if none applies.
func (s *stream) mutate(changes []change, at int) string {
	for _, i := range s.Perm(len(changes)) {
		if changes[i].apply(s, at) {
			return changes[i].name
		}
	}
	return ""
}

// maybeAddDecoy gives a record ahead of a fault a harmless new field, half of the time.
func (s *stream) maybeAddDecoy(fault int) {
	if ahead := fault - s.commit; ahead > 1 && s.IntN(2) == 0 {
		s.mutate(slices.DeleteFunc(slices.Clone(s.harmless), func(c change) bool { return c.name != newFieldOnce.name }), fault-1-s.IntN(ahead-1))
	}
}

// usual returns the records that show what "always" means for the one at an index:
// the earlier ones of its kind, or all others of its kind if there are no earlier ones.
func (s *stream) usual(at int) (peers []snapshot.Scanned) {
	for i, record := range s.records {
		if i != at && (i < s.commit || s.commit == 0) && (s.kindOf == nil || s.kindOf(record.Record) == s.kindOf(s.records[at].Record)) {
			peers = append(peers, record)
		}
	}
	return peers
}

func (s *stream) search() []culprit.Evidence {
	search := culprit.NewSearch(s.name, 0, s.schemas)
	for _, record := range s.records[:s.commit] {
		search.Learn(record)
	}
	for _, record := range s.records[s.commit:] {
		search.Examine(record)
	}
	return search.RevealedCulprits()
}
