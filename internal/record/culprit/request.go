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

// Request asks for the culprit of one partition that is about to stall.
type Request struct {
	Position
	Log snapshot.Log // as of the latest poll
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
	// Culprits is the evidence, best first: strong before weak, then by offset.
	Culprits []Evidence
	Progress
	// Problem says why the State is NotPermitted or Failed.
	Problem *snapshot.Problem
}

// Best returns the first of the culprits, or nil.
func (r Result) Best() *Evidence {
	if len(r.Culprits) == 0 {
		return nil
	}
	return &r.Culprits[0]
}

// Searcher looks for culprits in the background. Package search implements it.
type Searcher interface {
	// Search is called once in each poll, with the most urgent request first. It returns at once, with what is
	// known so far for each request, in the same order. It forgets the positions that are no longer asked for.
	Search(requests []Request) []Result
}
