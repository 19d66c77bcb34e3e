package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/command/savefile"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/connect"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/record/payload"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// GroupReader reads records and commits without joining a group. *kafka.Reader is one.
type GroupReader interface {
	Scan(context.Context, snapshot.Fetch, func(snapshot.Scanned) bool) snapshot.ScanEnd
	ScanOnce(context.Context, snapshot.Fetch, func(snapshot.Scanned) bool) snapshot.ScanEnd
	CommitNotes(ctx context.Context, group string) (snapshot.CommitNotes, error)
}

// GroupQuestion asks which record a group cannot get past.
type GroupQuestion struct {
	Target
	Brokers []string
	// Flags are the arguments that make another poisonwatch command reach this cluster.
	Flags       []string
	ShowPayload bool
	Schemas     func() payload.Schemas // gives each search its own look-ups
	Save        *savefile.Writer       // may be nil
	Progress    func(what string, done, total int64)
	// Sink is the failed connector that reads with the group, or nil.
	Sink *connect.Connector
}

// GroupAnswer answers a GroupQuestion. Its JSON form is public.
type GroupAnswer struct {
	Group   string `json:"group"`
	State   string `json:"state"`
	Members *int   `json:"members"` // nil if they could not be read
	// ConnectorFailure says how the connector that reads with the group has failed. It is empty if none has.
	ConnectorFailure string `json:"connector_failure,omitempty"`
	// Culprits is the evidence from all partitions, best first.
	Culprits []culprit.Evidence `json:"culprits"`
	// Partitions are those that were searched or have something to note, the one with the best evidence first.
	Partitions []*PartitionAnswer `json:"partitions"`
	Drained    int                `json:"drained_partitions"` // the others, in which nothing waits
	// Advice is the kind of cure for the first of the partitions, as in a finding. It is empty if nothing waits.
	Advice   findings.Advice `json:"advice,omitempty"`
	WaysPast []WayPast       `json:"ways_past"`
	Warnings []string        `json:"warnings"`
	Saved    int             `json:"records_saved"`

	question GroupQuestion
	group    *snapshot.Group
	// notes are read only if a commit may have to move.
	notes    snapshot.CommitNotes
	notesErr error
}

// Answer searches each partition of the target in which a record waits. A partition that fails costs only itself,
// unless its broker is gone: so there may be both an answer and an error.
func (q GroupQuestion) Answer(ctx context.Context, snap *snapshot.Kafka, reader GroupReader) (*GroupAnswer, error) {
	g, err := q.group(snap)
	if err != nil {
		return nil, err
	}
	places, err := q.places(snap, g)
	if err != nil {
		return nil, err
	}
	a := &GroupAnswer{
		Group: g.Name, State: g.State, question: q, group: g,
		Culprits: []culprit.Evidence{}, Partitions: []*PartitionAnswer{}, WaysPast: []WayPast{}, Warnings: []string{},
	}
	if g.Described {
		a.Members = new(len(g.Members))
	}
	if q.Sink != nil {
		a.ConnectorFailure = fmt.Sprintf("Connector %q has failed. %s", q.Sink.Name, findings.DescribeFailure(q.Sink))
	}
	defer q.Progress("", 0, 0)
	round := searchRound{GroupQuestion: q, reader: reader}
	failure := a.searchAll(ctx, &round, places)
	switch waits := slices.ContainsFunc(a.Partitions, (*PartitionAnswer).waits); {
	case !waits && failure == nil && !snap.Complete() && (q.Topic == "" || len(places) == 0):
		return nil, fmt.Errorf("cannot tell whether anything is waiting: the %s that could be read may not be all", phrase.Count(len(places), "partition"))
	case waits && failure == nil && q.Offset == Any && !slices.ContainsFunc(a.Partitions, (*PartitionAnswer).hasStrongCulprit):
		a.searchSiblings(ctx, &round, snap)
	}
	a.rank()
	err = a.plan(ctx, reader)
	if p, _ := a.subject(); q.Sink != nil || p != nil && p.weight() > 0 {
		a.Advice, _ = a.standstill(p).Advise()
	}
	return a, errors.Join(failure, err)
}

func (a *GroupAnswer) searchAll(ctx context.Context, round *searchRound, places []place) error {
	var failures []error
	for _, p := range places {
		answer, err := round.search(ctx, p)
		if answer != nil {
			a.Partitions = append(a.Partitions, answer)
		} else if err == nil {
			a.Drained++
		}
		if err != nil && len(failures) < maxListed && !slices.Contains(failures, err) {
			failures = append(failures, err)
		}
		if failed, ok := errors.AsType[readError](err); ctx.Err() != nil || ok && (failed.Kind == snapshot.Timeout || failed.Kind == snapshot.Unreachable) {
			break
		}
	}
	return errors.Join(append(failures, ctx.Err())...)
}

// searchSiblings looks in the group's other partitions. A consumer that fails on a record in one stops committing in all.
func (a *GroupAnswer) searchSiblings(ctx context.Context, round *searchRound, snap *snapshot.Kafka) {
	all, _ := Target{Group: a.Group, Partition: Any}.places(snap, a.group) // a group without commits has no siblings
	for _, p := range all {
		if q := a.question; (q.Topic == "" || p.topic == q.Topic) && (q.Partition == Any || p.Partition == q.Partition) {
			continue
		}
		answer, err := round.search(ctx, p)
		if err != nil {
			a.Warnings = append(a.Warnings, fmt.Sprintf("The group's other partitions were not all searched: %v.", err))
			return
		}
		if answer != nil && answer.hasStrongCulprit() {
			answer.Sibling = true
			a.Partitions = append(a.Partitions, answer)
		}
	}
}

// rank puts strong evidence before weak, a broken record before an unusual one, and then the record that the consumer meets first.
func (a *GroupAnswer) rank() {
	slices.SortStableFunc(a.Partitions, func(x, y *PartitionAnswer) int {
		if x.weight() != y.weight() || len(x.culprits) == 0 {
			return y.weight() - x.weight()
		}
		if broken := x.culprits[0].Broken; x.hasStrongCulprit() && broken != y.culprits[0].Broken {
			if broken {
				return -1
			}
			return 1
		}
		return cmp.Compare(uint(x.culprits[0].Behind), uint(y.culprits[0].Behind)) // -1, just before the commit, goes last
	})
	for _, confidence := range []culprit.Confidence{culprit.Strong, culprit.Weak} {
		for _, p := range a.Partitions {
			for _, e := range p.culprits {
				if e.Confidence == confidence {
					a.Culprits = append(a.Culprits, e)
				}
			}
		}
	}
}
