package search

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/poisonwatch/poisonwatch/internal/read/registry"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// The budget from one poll to the next. The bytes are counted once decompressed, and a fetch that has begun is finished.
const (
	FetchesPerPoll = 40
	BytesPerPoll   = 64 << 20
)

const (
	// With two workers, one hung broker does not hold up every search.
	workers = 2
	// maxOpen bounds memory. A search that has been closed to make room must begin again.
	maxOpen = 64
)

// Searcher implements culprit.Searcher. Its workers run beside the polls, and a poll never waits for them.
type Searcher struct {
	scan     ScanOnce
	fetch    Fetch
	registry *registry.Client
	cancel   context.CancelFunc
	working  sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond // there may be work, or the searcher is closed
	closed  bool
	jobs    map[culprit.Position]*job
	order   []*job // most urgent first
	// fetches and bytes are what is left of this poll's budget.
	fetches, bytes int
	steps          int
	// glancing keeps the other worker from spending the budget on jobs that the glance would put last.
	glancing bool
}

// job is the search at one position. While it is busy, only its worker may touch the Partition.
type job struct {
	culprit.Request
	result    culprit.Result
	partition *Partition // nil unless the search is open
	busy      bool
	finished  bool // it has reached the log's end once
	settled   bool // it has compared as much as it ever will
	failedNow bool // it has failed since the last poll
	lastStep  int
	sight     sight
}

// New starts a searcher. schemas may be nil. Close stops it.
func New(scan ScanOnce, fetch Fetch, schemas *registry.Client) *Searcher {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Searcher{scan: scan, fetch: fetch, registry: schemas, cancel: cancel}
	s.changed = sync.NewCond(&s.mu)
	for range workers {
		s.working.Go(func() { s.work(ctx) })
	}
	return s
}

// Close returns once no fetch is under way.
func (s *Searcher) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.cancel()
	s.changed.Broadcast()
	s.working.Wait()
}

// Search takes this poll's requests, renews the budget, and returns what is known so far.
func (s *Searcher) Search(requests []culprit.Request) []culprit.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	earlier := s.jobs
	s.jobs, s.order = make(map[culprit.Position]*job, len(requests)), nil
	results := make([]culprit.Result, len(requests))
	for i, request := range requests {
		j := s.jobs[request.Position]
		if j == nil {
			j = cmp.Or(earlier[request.Position], &job{})
			j.Request, j.failedNow = request, false
			s.jobs[request.Position], s.order = j, append(s.order, j)
		}
		results[i] = j.result
	}
	s.fetches, s.bytes = FetchesPerPoll, BytesPerPoll
	s.changed.Broadcast()
	return results
}

func (s *Searcher) work(ctx context.Context) {
	for j, log := s.take(ctx); j != nil; j, log = s.take(ctx) {
		p := j.partition
		var end snapshot.ScanEnd
		if !p.Done(log) {
			end = p.Step(ctx, s.scan, log)
		}
		result := culprit.Result{State: culprit.Searching, Progress: p.Progress(), Problem: end.Problem}
		if p.Done(log) {
			result.State = culprit.Done
		}
		if result.Waiting > 0 || result.State == culprit.Done {
			p.Pause()
			result.Culprits = p.Culprits()
		}
		s.finishStep(j, result, end)
	}
}

// take waits for a job and the budget for one fetch. It returns nil once the searcher is closed.
func (s *Searcher) take(ctx context.Context) (*job, snapshot.Log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.closed {
		var next *job
		for _, j := range s.order {
			if j.wantsStep() && (next == nil || j.goesBefore(next)) {
				next = j
			}
		}
		if next == nil || s.fetches <= 0 || s.bytes <= 0 || s.glancing {
			s.changed.Wait()
			continue
		}
		if crowd := s.crowdWith(next); crowd != nil {
			s.glance(ctx, crowd)
			continue
		}
		if next.partition == nil {
			s.makeRoom()
			next.partition = NewPartition(next.Position, s.registry.ForSearch(ctx))
		}
		s.fetches, s.steps = s.fetches-1, s.steps+1
		next.busy, next.lastStep = true, s.steps
		return next, next.Log
	}
	return nil, snapshot.Log{}
}

func (j *job) wantsStep() bool {
	switch {
	case j.busy || j.settled || j.failedNow:
		return false
	case !j.finished:
		return true
	case j.partition != nil:
		return !j.partition.Done(j.Log)
	default:
		// It must begin again, which is worth it only once the backlog has doubled.
		return j.Log.Stable-j.Offset > 2*(j.result.Next-j.Offset)
	}
}

// The stages of a job, in the order in which they get the budget.
const (
	firstLookStage   = iota
	unpromisingStage // a first look, where a glance has found nothing
	deepStage
	followingStage // it has reached the log's end, and more records have arrived
	failingStage
)

func (j *job) stage() int {
	switch {
	case j.result.Problem != nil:
		return failingStage
	case j.finished:
		return followingStage
	case j.result.Waiting >= FirstLook:
		return deepStage
	case j.sight == ordinary:
		return unpromisingStage
	default:
		return firstLookStage
	}
}

// goesBefore compares a job with a more urgent one. In the stages that never end, jobs take turns.
func (j *job) goesBefore(other *job) bool {
	if j.stage() != other.stage() {
		return j.stage() < other.stage()
	}
	return j.stage() >= followingStage && j.lastStep < other.lastStep
}

// makeRoom closes the search that has rested longest, if too many are open.
func (s *Searcher) makeRoom() {
	open := slices.DeleteFunc(slices.Clone(s.order), func(j *job) bool { return j.partition == nil || j.busy })
	if len(open) >= maxOpen {
		slices.MinFunc(open, func(a, b *job) int { return a.lastStep - b.lastStep }).partition = nil
	}
}

func (s *Searcher) finishStep(j *job, result culprit.Result, cost snapshot.ScanEnd) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.changed.Broadcast()
	s.fetches, s.bytes = s.fetches-cost.Retries, s.bytes-cost.Bytes
	if result.Waiting < j.result.Waiting {
		result.Culprits, result.Progress = j.result.Culprits, j.result.Progress // it has begun again, and has not caught up
	}
	// A search goes on after a strong culprit, to count the records like it. What comes later does not acquit that one.
	if j.finished && j.result.Best().IsStrong() && !result.Best().IsStrong() {
		result.Culprits = j.result.Culprits
	}
	j.busy, j.failedNow = false, result.Problem != nil
	if result.State == culprit.Done {
		j.finished, j.settled = true, j.partition.AtLimit()
	}
	switch {
	case j.finished:
		result.State = culprit.Done
	case result.Problem != nil && result.Problem.Kind == snapshot.Permission:
		result.State = culprit.NotPermitted
		s.fetches++ // the reader remembers a refusal, and answers without a fetch
	case result.Problem != nil:
		result.State = culprit.Failed
	}
	if j.result = result; j.settled || result.State == culprit.NotPermitted {
		j.partition = nil
	}
}
