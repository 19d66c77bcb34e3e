package search

import (
	"context"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/read/kafka"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/record/payload"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// A consumer that dies on one record leaves all its partitions waiting, and a search takes a fetch for each. When more
// wait than two polls can search, a glance reads the records around the commits of dozens of partitions in one fetch.
// It accuses nothing: it only sends the partitions that look ordinary to the back of the queue.
const (
	glanceEarlier, glanceWaiting = 30, 100
	// One glance has a quarter of a poll's budget, so that what it finds is searched in the same poll.
	glanceFetches, glanceBytes = FetchesPerPoll / 4, BytesPerPoll / 4
	glanceTime                 = 2 * time.Second
	// maxCrowd is more than those fetches reach.
	maxCrowd = 1000
)

// Fetch reads many partitions within a budget. (*kafka.Reader).Fetch is one.
type Fetch func(context.Context, []snapshot.Fetch, kafka.Budget, kafka.Keep) []snapshot.Fetched

// sight is what a glance has shown of a partition.
type sight int8

const (
	unseen sight = iota
	ordinary
	worthASearch
)

func (j *job) isUntouched() bool { return j.sight == unseen && j.lastStep == 0 }

// crowdWith returns the jobs to glance at before the next one is searched, or nil if two polls can search them all.
func (s *Searcher) crowdWith(next *job) []*job {
	if !next.isUntouched() {
		return nil
	}
	var crowd []*job
	for _, j := range s.order {
		if j.isUntouched() && len(crowd) < maxCrowd {
			crowd = append(crowd, j)
		}
	}
	if len(crowd) <= 2*FetchesPerPoll {
		return nil
	}
	return crowd
}

// glance is called with the lock held, and gives it up while it reads.
func (s *Searcher) glance(ctx context.Context, crowd []*job) {
	fetches, commits := make([]snapshot.Fetch, len(crowd)), make([]culprit.Position, len(crowd))
	for i, j := range crowd {
		commits[i], fetches[i] = j.Position, snapshot.Fetch{
			Topic: j.Topic, Partition: j.Partition, From: max(j.Log.Start, j.Offset-glanceEarlier), Until: min(j.Log.Stable, j.Offset+glanceWaiting),
		}
	}
	var spent kafka.Spent
	budget := kafka.Budget{Requests: min(s.fetches, glanceFetches), Bytes: glanceBytes, Time: glanceTime, Spent: &spent}
	s.glancing = true
	s.mu.Unlock()

	sights, schemas := make([]sight, len(crowd)), s.registry.ForSearch(ctx)
	for i, answer := range s.fetch(ctx, fetches, budget, snapshot.Record.Detached) {
		if answer.Problem != nil || answer.Next > fetches[i].From {
			sights[i] = sightOf(commits[i], answer, schemas)
		}
	}

	s.mu.Lock()
	for i, j := range crowd {
		j.sight = sights[i]
	}
	if crowd[0].sight == unseen {
		crowd[0].sight = worthASearch // or glances that never reach it would use up every budget
	}
	s.glancing, s.fetches, s.bytes = false, s.fetches-spent.Requests, s.bytes-spent.Bytes
	s.changed.Broadcast()
}

func sightOf(at culprit.Position, answer snapshot.Fetched, schemas payload.Schemas) sight {
	if answer.Problem != nil || answer.Next <= at.Offset {
		return worthASearch
	}
	search := culprit.NewSearch(at.Topic, at.Partition, schemas)
	for _, record := range answer.Records {
		if scanned := (snapshot.Scanned{Record: record, LastOffset: record.Offset}); record.Offset < at.Offset {
			search.Learn(scanned)
		} else {
			search.Examine(scanned)
		}
	}
	if slices.ContainsFunc(search.Culprits(), func(e culprit.Evidence) bool { return e.Broken || e.AfterDeath().IsStrong() }) {
		return worthASearch
	}
	return ordinary
}
