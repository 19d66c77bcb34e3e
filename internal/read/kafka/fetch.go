package kafka

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// A partition's share of a request starts small, and grows by growthFactor each time that it needs another.
	smallFetchBytes = 8 << 10
	growthFactor    = 4
	// requestBytes bounds the sum of the shares in one request.
	requestBytes = 8 << 20
	// maxEmptyAnswers is how often a partition may lead a request and still get no batch.
	maxEmptyAnswers = 3
	// recordOverhead is about what a kept record costs beyond its bytes.
	recordOverhead = 256
)

// Budget bounds a set of fetches. Bytes is soft, since a broker always sends one whole batch.
// Time bounds only when the last request starts, so that a slow broker still gets to answer.
type Budget struct {
	Requests int
	Bytes    int
	Time     time.Duration
	// CountRest goes on once Bytes have been decompressed, until as many have been received. The further
	// records are only counted, as Unopened. Dead letters that all carry the same stack trace shrink a hundredfold.
	CountRest bool
	// Spent, if it is set, gets added what the fetches have cost.
	Spent *Spent
}

// Spent is the cost of some fetches. Bytes are those received or those decompressed, whichever are more.
type Spent struct{ Requests, Bytes int }

// Keep returns what the caller needs of a record. It must copy the bytes that it keeps,
// or they would hold the record's whole batch in memory.
type Keep func(snapshot.Record) snapshot.Record

// Fetch answers the fetches as far as the budget goes. Each leader is asked for many partitions at once, in the order
// given; one that needs another request goes to the back of the queue. A fetch that never had its turn has no Problem.
//
// A batch that cannot be read, such as one that fails its checksum, yields a Problem, and
// also a bare record for each of its offsets: a consumer has to get past them too.
func (r *Reader) Fetch(ctx context.Context, fetches []snapshot.Fetch, budget Budget, keep Keep) []snapshot.Fetched {
	run := &fetchRun{Reader: r, keep: keep, countRest: budget.CountRest, deadline: time.Now().Add(budget.Time)}
	run.requestsLeft.Store(int64(budget.Requests))
	run.receiveLeft.Store(int64(budget.Bytes))
	run.openLeft.Store(int64(budget.Bytes))

	out := make([]snapshot.Fetched, len(fetches))
	queues := map[string][]*fetchJob{}
	jobs := make([]fetchJob, len(fetches))
	for i, f := range fetches {
		out[i] = snapshot.Fetched{Next: f.From, Problem: r.denied.problem(f.Topic)}
		jobs[i] = fetchJob{Fetch: f, out: &out[i], share: firstShare(f)}
		job, leader := &jobs[i], r.currentLayout().leader(f.Topic, f.Partition)
		switch {
		case job.done():
		case leader == "":
			job.out.Problem = recordsProblem(f.Topic, kerr.LeaderNotAvailable)
		default:
			queues[leader] = append(queues[leader], job)
		}
	}
	var leaders sync.WaitGroup
	for leader, queue := range queues {
		leaders.Go(func() { run.serve(ctx, leader, queue) })
	}
	leaders.Wait()
	if spent := budget.Spent; spent != nil {
		spent.Requests += budget.Requests - int(max(0, run.requestsLeft.Load()))
		spent.Bytes += budget.Bytes - int(min(run.receiveLeft.Load(), run.openLeft.Load()))
	}
	for _, job := range jobs {
		job.out.Problem = cmp.Or(job.out.Problem, job.damage)
	}
	return out
}

// firstShare guesses at a kilobyte a record.
func firstShare(f snapshot.Fetch) int32 {
	records := f.Until - f.From
	if f.MaxRecords > 0 {
		records = min(records, int64(f.MaxRecords))
	}
	return max(smallFetchBytes, int32(min(records, 1024))<<10)
}

// fetchJob is one fetch while it is being answered.
type fetchJob struct {
	snapshot.Fetch
	out          *snapshot.Fetched
	share        int32 // the bytes to ask for in the next request
	emptyAnswers int
	damage       *snapshot.Problem // the first batch that could not be read, if the job went on past it
}

func (j *fetchJob) key() partitionKey { return partitionKey{j.Topic, j.Partition} }

func (j *fetchJob) full() bool { return j.MaxRecords > 0 && len(j.out.Records) >= j.MaxRecords }

func (j *fetchJob) done() bool { return j.out.Problem != nil || j.out.Next >= j.Until || j.full() }

// fetchRun is the state of one Fetch.
type fetchRun struct {
	*Reader
	keep      Keep
	countRest bool
	deadline  time.Time
	// What is left of the budget: requests, bytes to receive, and bytes to decompress and decode.
	requestsLeft, receiveLeft, openLeft atomic.Int64
}

func (run *fetchRun) hasBytes() bool {
	return run.receiveLeft.Load() > 0 && (run.countRest || run.openLeft.Load() > 0)
}

// serve works through one leader's queue.
func (run *fetchRun) serve(ctx context.Context, leader string, queue []*fetchJob) {
	limit := int32(requestBytes)
	for len(queue) > 0 && time.Now().Before(run.deadline) && run.hasBytes() && run.requestsLeft.Add(-1) >= 0 {
		asked, waiting := nextRequest(queue, limit)
		ranges := make([]partitionRange, len(asked))
		for i, job := range asked {
			ranges[i] = partitionRange{job.key(), job.out.Next, min(job.share, limit)}
		}
		answer := run.fetchFrom(ctx, leader, ranges, readCommitted)
		if answer.problem != nil {
			failAll(queue, answer.problem)
			return
		}
		if answer.throttle > 0 && len(answer.partitions) == 0 {
			// The client library holds the next request back for as long as the broker asks. A smaller one may then pass.
			if limit = max(smallFetchBytes, limit/growthFactor); time.Until(run.deadline) < answer.throttle {
				failAll(asked[:1], recordsProblem(asked[0].Topic, errNoBatch))
				return
			}
			continue
		}
		for i, job := range asked {
			run.take(job, answer, i == 0)
		}
		queue = slices.Concat(waiting, slices.DeleteFunc(asked, (*fetchJob).done))
	}
	// A partition that had its turn and got nothing must not pass for one that is only queued.
	for _, job := range queue {
		if job.emptyAnswers > 0 {
			job.out.Problem = recordsProblem(job.Topic, errNoBatch)
		}
	}
}

// nextRequest takes jobs from the head of the queue while their shares fit the limit, and one at most for each partition.
func nextRequest(queue []*fetchJob, limit int32) (asked, waiting []*fetchJob) {
	taken := map[partitionKey]bool{}
	for i, job := range queue {
		switch {
		case taken[job.key()]:
			waiting = append(waiting, job)
		case i > 0 && job.share > limit:
			return asked, append(waiting, queue[i:]...)
		default:
			asked, taken[job.key()], limit = append(asked, job), true, limit-job.share
		}
	}
	return asked, waiting
}

func failAll(jobs []*fetchJob, problem *snapshot.Problem) {
	for _, job := range jobs {
		job.out.Problem = problem
	}
}

// take gives a job its part of an answer. No batch is never taken for the end of the log: the
// next batch may be larger than the job's share, or the broker may have to load it from tiered storage.
func (run *fetchRun) take(job *fetchJob, answer fetchAnswer, ledRequest bool) {
	part, problem := answer.of(job.key())
	if problem != nil {
		job.out.Problem = problem
		return
	}
	run.decoding.Lock()
	defer run.decoding.Unlock()
	if run.openLeft.Load() <= 0 && !run.countRest {
		return
	}
	from := job.out.Next
	run.decode(job, part)
	job.share = min(job.share*growthFactor, requestBytes)
	switch {
	case job.out.Next > from || job.out.Problem != nil:
		job.emptyAnswers = 0
	case ledRequest:
		if job.emptyAnswers++; job.emptyAnswers == maxEmptyAnswers {
			job.out.Problem = recordsProblem(job.Topic, errNoBatch)
		}
	}
}
