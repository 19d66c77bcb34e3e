package explain

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Budget bounds how much of a dead-letter topic is read.
type Budget struct {
	Bytes int
	Time  time.Duration
}

// TopicBudget is the budget of explain --topic.
var TopicBudget = Budget{Bytes: 1 << 30, Time: 30 * time.Second}

const (
	// A topic is cut into about this many stretches, of at least minStretch offsets each.
	stretches  = 100
	minStretch = 2000
)

// stretch is a run of offsets that is read from its start, one fetch at a time.
type stretch struct {
	snapshot.Fetch
	next   int64
	sorter flood.Sorter
}

// survey reads the dead letters of a whole incident. It cuts them into stretches and reads a little of each in turn,
// so wherever the budget runs out, what it has read is spread evenly from the first dead letter to the last.
type survey struct {
	topic     string
	since     time.Time
	stretches []*stretch
	suspects  flood.Suspects

	read, damaged int64
	sourceTimes   bool
	problems      map[int32]snapshot.Problem
}

func newSurvey(topic string, ranges []snapshot.Fetch, since time.Time) *survey {
	s := &survey{topic: topic, since: since, suspects: flood.Suspects{Topic: topic}, problems: map[int32]snapshot.Problem{}}
	var total int64
	for _, r := range ranges {
		total += r.Until - r.From
	}
	length := max(minStretch, total/stretches+1)
	for _, r := range ranges {
		for from := r.From; from < r.Until; from += length {
			part := snapshot.Fetch{Topic: topic, Partition: r.Partition, From: from, Until: min(from+length, r.Until)}
			s.stretches = append(s.stretches, &stretch{Fetch: part, next: from})
		}
	}
	// Even a first round that is cut short must not favour the oldest. The seed is fixed, so that two runs agree.
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(s.stretches), func(i, j int) { s.stretches[i], s.stretches[j] = s.stretches[j], s.stretches[i] })
	return s
}

func (s *survey) run(ctx context.Context, reader TopicReader, budget Budget) {
	deadline := time.Now().Add(budget.Time)
	for open := slices.Clone(s.stretches); len(open) > 0; {
		for _, part := range open {
			if budget.Bytes <= 0 || time.Now().After(deadline) || ctx.Err() != nil {
				return
			}
			if _, failed := s.problems[part.Partition]; !failed {
				budget.Bytes -= s.readSome(ctx, reader, part)
			}
		}
		open = slices.DeleteFunc(open, func(part *stretch) bool {
			_, failed := s.problems[part.Partition]
			return failed || part.next >= part.Until
		})
	}
}

func (s *survey) readSome(ctx context.Context, reader TopicReader, part *stretch) (bytes int) {
	rest := part.Fetch
	rest.From = part.next
	end := reader.ScanOnce(ctx, rest, func(record snapshot.Scanned) bool {
		if record.Damage != snapshot.Intact {
			s.damaged += record.LastOffset - record.Offset + 1
			return true
		}
		if letter := flood.OfRecord(part.Partition, record.Record); !record.Aborted && !letter.Time.Before(s.since) {
			s.read++
			s.sourceTimes = s.sourceTimes || letter.SourceTime
			part.sorter.Add(letter)
			s.suspects.Add(letter, record.Record)
		}
		return true
	})
	if part.next = end.Next; end.Problem != nil {
		s.problems[part.Partition] = *end.Problem
	}
	return end.Bytes
}

// result scales each stretch's counts up to its length, and those of all up to the stretches that were never reached.
func (s *survey) result(budget Budget, replay ReplayLine) Flood {
	var total, reached, covered int64
	readable := slices.DeleteFunc(slices.Clone(s.stretches), func(part *stretch) bool {
		_, failed := s.problems[part.Partition]
		return failed
	})
	for _, part := range readable {
		total, covered = total+part.Until-part.From, covered+part.next-part.From
		if part.next > part.From {
			reached += part.Until - part.From
		}
	}
	var all flood.Sorter
	for _, part := range s.stretches {
		if _, failed := s.problems[part.Partition]; failed {
			all.AddSample(&part.sorter, 1)
		} else if part.next > part.From {
			all.AddSample(&part.sorter, float64(part.Until-part.From)/float64(part.next-part.From)*float64(total)/float64(reached))
		}
	}

	f := Flood{Read: s.read, Sampled: covered < total}
	f.setGroups(&all, replay)
	when := "that the topic holds"
	if !s.since.IsZero() {
		when = "since " + clock(s.since)
	}
	switch {
	case f.Sampled:
		f.Coverage = fmt.Sprintf("A sample of %s, spread evenly over the %s %s, because the budget is %s and %s. The counts are estimates, and a rare exception may be missing.",
			phrase.Count(s.read, "record"), phrase.Count(total, "offset"), when, humanize.IBytes(uint64(budget.Bytes)), budget.Time)
	case len(s.problems) > 0:
		f.Coverage = fmt.Sprintf("%s, which are not all: some partitions could not be read.", phrase.Count(s.read, "record"))
	default:
		f.Coverage = fmt.Sprintf("Read all %s %s.", phrase.Count(s.read, "record"), when)
	}
	if s.damaged > 0 {
		f.Warnings = append(f.Warnings, fmt.Sprintf("%s in damaged batches could not be read.", phrase.Count(s.damaged, "record")))
	}
	return f
}
