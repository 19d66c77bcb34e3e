package culprit

import "github.com/poisonwatch/poisonwatch/internal/snapshot"

// Position is a place in a partition at which a group waits. Groups that wait at the same Position share one search.
type Position struct {
	Topic     string
	TopicID   snapshot.TopicID
	Partition int32
	// Offset is the group's commit. It is the log's start if the group has no commit, or one below the start.
	Offset int64
}

// Waiting is a Position with its partition's offsets as of the latest poll.
type Waiting struct {
	Position
	Log snapshot.Log
}

// Request asks for the culprit of one partition that is about to stall.
type Request struct {
	Waiting
	// Siblings are the group's other partitions in which records wait at a commit that stands still.
	// A consumer that fails on a record in one of them stops committing in all. Requests may share one
	// slice, and it may hold the request's own position.
	Siblings []Waiting
}

// State says how far the search for one Position has come.
type State int

const (
	// Queued means that the search has not had its turn yet.
	Queued State = iota
	// Searching means that some records have been compared. The evidence so far is valid.
	Searching
	// Done means that the search has reached the log's end or its limit. It goes on if more records arrive.
	Done
	// NotPermitted means that the user lacks Read on the topic, so there will be no culprit.
	NotPermitted
	// Failed means that the records could not be read. The search is tried again.
	Failed
)

// Progress says how far a search got.
type Progress struct {
	Earlier int   // the records before the commit that were learned from
	Waiting int   // the waiting records that were compared
	Next    int64 // the first offset that was not compared
}

// Result answers a Request.
type Result struct {
	State State
	// Culprits is the evidence in the request's own partition, best first: strong before weak, then by offset.
	Culprits []Evidence
	// Sibling is the best strong culprit among the request's siblings, or nil.
	Sibling *Evidence
	Progress
	// Problem says why the State is NotPermitted or Failed.
	Problem *snapshot.Problem
}

// Best returns the evidence to show for the partition, or nil: its own strong culprit,
// or else a sibling's strong culprit, or else its own weak one.
func (r Result) Best() *Evidence {
	switch {
	case len(r.Culprits) > 0 && (r.Culprits[0].IsStrong() || r.Sibling == nil):
		return &r.Culprits[0]
	default:
		return r.Sibling
	}
}

// Searcher looks for culprits in the background. Package search implements it.
type Searcher interface {
	// Search is called once in each poll, with the most urgent request first. It returns at once, with what is
	// known so far for each request, in the same order. It forgets the positions that are no longer asked for.
	Search(requests []Request) []Result
}
