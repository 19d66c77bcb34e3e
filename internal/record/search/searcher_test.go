package search

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/poisonwatch/poisonwatch/internal/read/kafka"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// broker serves orders in every partition. One answer holds up to 2 MiB, or perFetch records.
type broker struct {
	bad      int64 // the offset of a record that is not JSON
	lastBad  int64 // if it is set, none is up to here
	every    int64 // only every so many offsets hold a record
	padding  int
	perFetch int
	oneIn    int32 // if it is set, only the last of each so many partitions has the bad record
	before   func(context.Context, snapshot.Fetch) *snapshot.Problem

	mu             sync.Mutex
	fetches, bytes int
}

func (b *broker) scan(ctx context.Context, f snapshot.Fetch, visit func(snapshot.Scanned) bool) snapshot.ScanEnd {
	end := snapshot.ScanEnd{Next: f.From}
	if b.before != nil {
		end.Problem = b.before(ctx, f)
	}
	padding := strings.Repeat("x", b.padding)
	for records, more := 0, end.Problem == nil; more && end.Next < f.Until && end.Bytes < 2<<20 && (records < b.perFetch || b.perFetch == 0); end.Next++ {
		if end.Next%max(1, b.every) != 0 {
			continue
		}
		value := fmt.Appendf(nil, `{"id": %d, "pad": "%s"}`, 1000+end.Next, padding)
		if end.Next >= b.bad && end.Next <= max(b.bad, b.lastBad) && (f.Partition+1)%max(1, b.oneIn) == 0 {
			value = []byte("oops")
		}
		records, end.Bytes = records+1, end.Bytes+len(value)
		more = visit(snapshot.Scanned{Record: snapshot.Record{Offset: end.Next, Value: value}, LastOffset: end.Next})
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fetches, b.bytes = b.fetches+1, b.bytes+end.Bytes
	return end
}

// fetch answers 60 partitions in one request, as the reader does.
func (b *broker) fetch(ctx context.Context, fetches []snapshot.Fetch, budget kafka.Budget, _ kafka.Keep) []snapshot.Fetched {
	answers := make([]snapshot.Fetched, len(fetches))
	unmetered := broker{bad: b.bad, lastBad: b.lastBad, padding: b.padding, oneIn: b.oneIn}
	for i, f := range fetches {
		if answers[i].Next = f.From; i < 60*budget.Requests && unmetered.bytes < budget.Bytes {
			answers[i].Next = unmetered.scan(ctx, f, func(r snapshot.Scanned) bool {
				answers[i].Records = append(answers[i].Records, r.Record)
				return true
			}).Next
		}
	}
	*budget.Spent = kafka.Spent{Requests: (unmetered.fetches + 59) / 60, Bytes: unmetered.bytes}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fetches, b.bytes = b.fetches+budget.Spent.Requests, b.bytes+budget.Spent.Bytes
	return answers
}

func request(partition int, commit, end int64) culprit.Request {
	return culprit.Request{
		Position: culprit.Position{Topic: "orders", Partition: int32(partition), Offset: commit},
		Log:      snapshot.Log{Read: true, Stable: end, End: end},
	}
}

// withSearcher gives the test a poll, which returns once the workers have done all that its budget allows.
func withSearcher(t *testing.T, b *broker, test func(t *testing.T, poll func(...culprit.Request) []culprit.Result)) {
	synctest.Test(t, func(t *testing.T) {
		s := New(b.scan, b.fetch, nil)
		defer s.Close()
		test(t, func(requests ...culprit.Request) []culprit.Result {
			b.mu.Lock()
			b.fetches, b.bytes = 0, 0
			b.mu.Unlock()
			results := s.Search(requests)
			synctest.Wait()
			return results
		})
	})
}

func TestEachOffsetIsSearchedOnce(t *testing.T) {
	b := &broker{bad: 17_000, perFetch: 5000}
	withSearcher(t, b, func(t *testing.T, poll func(...culprit.Request) []culprit.Result) {
		if first := poll(request(0, 2000, 22_000), request(0, 2000, 22_000)); first[0].State != culprit.Queued || b.fetches != 5 {
			t.Errorf("two groups at one offset got %+v and cost %d fetches, want 5", first, b.fetches)
		}
		got := poll(request(0, 2000, 22_000))[0]
		if want := (culprit.Progress{Earlier: 1000, Waiting: 20_000, Next: 22_000}); got.State != culprit.Done || got.Progress != want || got.Best().Behind != 15_000 || b.fetches != 0 {
			t.Errorf("got %+v after %d more fetches", got, b.fetches)
		}
	})
}

func TestASearchGoesOnWhenRecordsArrive(t *testing.T) {
	withSearcher(t, &broker{bad: 0}, func(t *testing.T, poll func(...culprit.Request) []culprit.Result) {
		poll(request(0, 0, 1))
		if lone := poll(request(0, 0, 4))[0]; lone.State != culprit.Done || lone.Best() != nil {
			t.Errorf("with one record: %+v", lone)
		}
		if later := poll(request(0, 0, 4))[0]; !later.Best().IsStrong() || later.Best().Offset != 0 {
			t.Errorf("with three more: %+v", later)
		}
	})
}

func TestAFewBadRecordsGrowIntoARelease(t *testing.T) {
	withSearcher(t, &broker{bad: 2000, lastBad: 2499}, func(t *testing.T, poll func(...culprit.Request) []culprit.Result) {
		best := func(end int64) *culprit.Evidence {
			poll(request(0, 2000, end))
			return poll(request(0, 2000, end))[0].Best()
		}
		few, release, rolledBack := best(2003), best(2500), best(2600)
		if few.IsRelease() || few.Records != 3 || few.LastOffset != 2002 {
			t.Errorf("after three: %+v", few)
		}
		if !release.IsRelease() || release.Records != 500 || release.NewestShare != 1 || release.LastOffset != 2000 || release.Detail != few.Detail {
			t.Errorf("after 500: %+v", release)
		}
		if !rolledBack.IsStrong() || rolledBack.Records != 500 || rolledBack.NewestShare != 0 {
			t.Errorf("after 100 good ones: %+v", rolledBack)
		}
	})
}

func TestEveryPartitionGetsAFirstLookWithinTheBudget(t *testing.T) {
	b := &broker{bad: 1200, perFetch: 1100}
	var requests []culprit.Request
	for i := range maxOpen + 16 {
		requests = append(requests, request(i, 100, 1300))
	}
	withSearcher(t, b, func(t *testing.T, poll func(...culprit.Request) []culprit.Result) {
		for polls := 1; polls <= 8; polls++ {
			results := poll(requests...)
			if b.fetches > FetchesPerPoll {
				t.Errorf("poll %d made %d fetches", polls, b.fetches)
			}
			for i, result := range results {
				if polls == 3 && result.Waiting != FirstLook || polls == 8 && (result.State != culprit.Done || !result.Best().IsStrong()) {
					t.Fatalf("after poll %d, partition %d has %+v", polls, i, result)
				}
			}
		}
	})
}

func TestOneBadPartitionInTwentyIsSearchedFirst(t *testing.T) {
	b := &broker{bad: 140, oneIn: 20}
	var requests []culprit.Request
	for i := range 2000 {
		requests = append(requests, request(i, 100, 150))
	}
	withSearcher(t, b, func(t *testing.T, poll func(...culprit.Request) []culprit.Result) {
		for range 5 {
			if poll(requests...); b.fetches > FetchesPerPoll {
				t.Errorf("a poll made %d fetches", b.fetches)
			}
		}
		for i, result := range poll(requests...) {
			if result.Best().IsStrong() != (i%20 == 19) {
				t.Fatalf("after five polls, partition %d has %+v", i, result)
			}
		}
	})
}

func TestLargeRecordsKeepToTheBudgetOfBytes(t *testing.T) {
	b := &broker{bad: 1003, padding: 500 << 10}
	withSearcher(t, b, func(t *testing.T, poll func(...culprit.Request) []culprit.Result) {
		poll(request(0, 1000, 5000))
		if b.bytes > BytesPerPoll+3<<20 {
			t.Errorf("one poll read %d MiB", b.bytes>>20)
		}
		if poll(); b.fetches != 0 {
			t.Errorf("a position that is no longer asked for cost %d fetches", b.fetches)
		}
	})
}

func TestThePartitionsSearchFindsItsEarlierRecords(t *testing.T) {
	for name, c := range map[string]struct {
		broker      *broker
		log         snapshot.Log
		wantEarlier int
		wantWaiting int
	}{
		"over compacted offsets": {&broker{every: 100, bad: 300_000}, snapshot.Log{Stable: 300_001}, 1000, 1},
		"from the log's start":   {&broker{bad: 300_000}, snapshot.Log{Start: 299_990, Stable: 300_001}, 10, 1},
		"when they are large":    {&broker{padding: 1 << 20, bad: 300_000}, snapshot.Log{Stable: 300_001}, 7, 1},
		"and stops at its limit": {&broker{bad: 300_000}, snapshot.Log{Stable: 900_000}, 1000, culprit.MaxWaiting},
	} {
		p := NewPartition(culprit.Position{Offset: 300_000}, nil)
		for !p.Done(c.log) {
			p.Step(t.Context(), c.broker.scan, c.log)
		}
		if got := p.Progress(); got.Earlier != c.wantEarlier || got.Waiting != c.wantWaiting || c.broker.fetches > 8 || !p.Culprits()[0].IsStrong() {
			t.Errorf("%s: got %+v in %d fetches, and %+v", name, got, c.broker.fetches, p.Culprits())
		}
	}
}

func TestTroubleInOnePartitionCostsOnlyThatOne(t *testing.T) {
	problems := map[int32]*snapshot.Problem{1: {Kind: snapshot.Permission}, 2: {Kind: snapshot.Unavailable}}
	b := &broker{bad: 7, before: func(ctx context.Context, f snapshot.Fetch) *snapshot.Problem {
		if f.Partition == 0 {
			<-ctx.Done() // it hangs, and still no poll waits
		}
		return problems[f.Partition]
	}}
	requests := []culprit.Request{request(0, 5, 9), request(1, 5, 9), request(2, 5, 9), request(3, 5, 9)}
	withSearcher(t, b, func(t *testing.T, poll func(...culprit.Request) []culprit.Result) {
		states := func() (all []culprit.State) {
			for _, result := range poll(requests...) {
				all = append(all, result.State)
			}
			return all
		}
		states()
		if got, want := states(), []culprit.State{culprit.Queued, culprit.NotPermitted, culprit.Failed, culprit.Done}; fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("got %v, want %v", got, want)
		}
		clear(problems)
		states()
		if got := states(); got[1] != culprit.Done || got[2] != culprit.Done {
			t.Errorf("once they can be read: got %v", got)
		}
	})
}
