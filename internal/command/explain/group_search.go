package explain

import (
	"context"
	"fmt"

	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/record/search"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Once a question has cost maxQuestionBytes, each further partition is searched only search.FirstLook records deep.
const maxQuestionBytes = 2 * search.MaxBytes

// PartitionAnswer is what was found in one partition.
type PartitionAnswer struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Commit    *int64 `json:"committed_offset"` // nil if the group has none
	LogStart  int64  `json:"log_start"`
	LogEnd    int64  `json:"log_end"`
	Earlier   int    `json:"earlier_records"`
	Compared  int    `json:"waiting_records_compared"`
	// SearchedTo is the first offset that was not compared, and Complete says that no record waits from there on.
	SearchedTo int64 `json:"searched_to"`
	Complete   bool  `json:"complete"`
	// Sibling is true for a partition that was not asked about, but holds a strong culprit.
	Sibling bool `json:"sibling"`
	// Records are the records around the commit and the culprit. JSON has them only if payloads were asked for.
	Records []Row `json:"records,omitempty"`

	place    place
	culprits []culprit.Evidence
	unread   bool
	// lastRead is the record just before the commit, and firstAborted is an aborted one that lies before the first waiting record.
	lastRead, firstAborted *int64
	firstWaiting           int64
	rows                   []Row
}

func (p *PartitionAnswer) waits() bool { return p.Compared > 0 }

func (p *PartitionAnswer) hasStrongCulprit() bool {
	return len(p.culprits) > 0 && p.culprits[0].IsStrong()
}

var weightWords = [...]string{"nothing to read", "records that look ordinary", "a record that is unusual", "a commit outside the log", "a likely culprit"}

// weight is an index into weightWords, and orders the partitions of an answer.
func (p *PartitionAnswer) weight() int {
	switch {
	case p.hasStrongCulprit():
		return 4
	case p.place.outsideLog():
		return 3
	case len(p.culprits) > 0:
		return 2
	case p.waits():
		return 1
	default:
		return 0
	}
}

// evidenceAt returns the evidence about one offset, or nil.
func (p *PartitionAnswer) evidenceAt(offset int64) *culprit.Evidence {
	for i, e := range p.culprits {
		if e.Holds(offset) {
			return &p.culprits[i]
		}
	}
	return nil
}

// readError is a fetch that failed.
type readError struct{ snapshot.Problem }

func (e readError) Error() string {
	e.Optional = false // the exporter can do without records; explain cannot
	return phrase.Describe(e.Problem)
}

// searchRound searches the partitions of one question, one at a time.
type searchRound struct {
	GroupQuestion
	reader GroupReader
	bytes  int
}

// search returns nil for a partition that is read to its end.
func (r *searchRound) search(ctx context.Context, p place) (*PartitionAnswer, error) {
	if p.Unread || !p.log.Read {
		return nil, fmt.Errorf("the offsets of topic %q, partition %d could not be read", p.topic, p.Partition)
	}
	if p.from() == p.log.End && !p.outsideLog() && r.Offset == Any {
		return nil, nil
	}
	answer := &PartitionAnswer{Topic: p.topic, Partition: p.Partition, LogStart: p.log.Start, LogEnd: p.log.End, SearchedTo: p.from(), place: p}
	if p.Committed {
		answer.Commit = &p.Commit
	}
	if p.outsideLog() && r.Offset == Any {
		return answer, nil // the consumer has met no record
	}

	around := surroundings{from: p.from()}
	s := search.NewPartition(culprit.Position{Topic: p.topic, Partition: p.Partition, Offset: p.from()}, r.Schemas())
	s.Watch = around.see
	if r.Offset != Any {
		s.Named = &r.Offset
	}
	err := r.run(ctx, s, p)
	progress := s.Progress()
	answer.Earlier, answer.Compared, answer.SearchedTo = progress.Earlier, progress.Waiting, progress.Next
	answer.Complete, answer.unread = progress.Next >= p.log.Stable, err != nil && progress.Waiting == 0
	if answer.culprits = s.Culprits(); r.ShowPayload {
		answer.culprits = s.RevealedCulprits()
	}
	around.describe(ctx, r, answer)
	return answer, err
}

func (r *searchRound) run(ctx context.Context, s *search.Partition, p place) error {
	for !s.Done(p.log) && (r.bytes < maxQuestionBytes || s.Progress().Waiting < search.FirstLook) {
		what := fmt.Sprintf("Searching topic %q, partition %d", p.topic, p.Partition)
		r.Progress(phrase.Printable(what), int64(s.Progress().Waiting), min(p.log.Stable-p.from(), culprit.MaxWaiting))
		end := s.Step(ctx, r.reader.ScanOnce, p.log)
		if r.bytes += end.Bytes; end.Problem != nil {
			return readError{*end.Problem}
		}
	}
	return nil
}
