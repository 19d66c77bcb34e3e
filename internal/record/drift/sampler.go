// Package drift notices that a topic's new records have broken with its old ones, whatever its consumers do.
//
// A Sampler visits the topics in turn, beside the polls. A visit reads the newest records that no visit has passed. If each
// has a layout of paths and types that good records had, that is all. Otherwise it reads the last good samples again, and
// package culprit compares the two. So no record is kept between visits: only where the good ones lie, and their shape.
package drift

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/read/kafka"
	"github.com/poisonwatch/poisonwatch/internal/read/registry"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// The budget from one poll to the next. A visit that has begun is finished, and what it overdraws is taken from the next polls.
const (
	TopicsPerPoll  = 25
	FetchesPerPoll = 100
	BytesPerPoll   = 16 << 20
)

const (
	// A topic rests for restPolls after a visit, and for deniedPolls if it may not be read, to spare the broker's audit log.
	restPolls, deniedPolls = 4, 40
	// NormAfter is how long a changed shape takes to become the norm.
	NormAfter = 24 * time.Hour
)

// Fetch reads records within a budget. (*kafka.Reader).Fetch is one.
type Fetch func(context.Context, []snapshot.Fetch, kafka.Budget, kafka.Keep) []snapshot.Fetched

// Sampler watches the payloads of one cluster. A poll never waits for it. A nil Sampler has nothing to save or to stop.
type Sampler struct {
	fetch    Fetch
	registry *registry.Client
	ctx      context.Context
	cancel   context.CancelFunc
	working  sync.WaitGroup

	mu     sync.Mutex
	topics map[string]Topic
	polls  int
	busy   bool
	// debt is what has been spent beyond the budgets of the polls so far.
	debt kafka.Spent
}

// New returns a sampler, which Close stops. schemas may be nil.
func New(fetch Fetch, schemas *registry.Client) *Sampler {
	ctx, cancel := context.WithCancel(context.Background())
	return &Sampler{fetch: fetch, registry: schemas, ctx: ctx, cancel: cancel, topics: map[string]Topic{}}
}

// Wait returns once the visits of the last poll are done.
func (s *Sampler) Wait() { s.working.Wait() }

// Close returns once no fetch is under way.
func (s *Sampler) Close() {
	if s != nil {
		s.cancel()
		s.working.Wait()
	}
}

// Memory returns what a later exporter needs, by name.
func (s *Sampler) Memory() []Topic {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.topics), func(a, b Topic) int { return strings.Compare(a.Name, b.Name) })
}

// Recall goes on from an earlier exporter's Memory. Call it before Sample.
func (s *Sampler) Recall(topics []Topic) {
	for _, t := range topics {
		if s != nil && t.isSound() {
			s.topics[t.Name] = t
		}
	}
}

// Sample is called once in each poll, with the topics to watch. It starts their next visits, and returns the changes that are
// known so far, by topic. If the poll has listed all topics and groups, it forgets any other topic.
func (s *Sampler) Sample(now time.Time, watched []*snapshot.Topic, listedAll bool) (changes []Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.polls++
	s.debt = kafka.Spent{Requests: max(0, s.debt.Requests-FetchesPerPoll), Bytes: max(0, s.debt.Bytes-BytesPerPoll)}
	type restedTopic struct {
		*snapshot.Topic
		since int
	}
	var rested []restedTopic
	for _, topic := range watched {
		t := s.topics[topic.Name].following(topic, now)
		t.listedAt = s.polls
		s.topics[topic.Name] = t
		if t.restsUntil <= s.polls {
			rested = append(rested, restedTopic{topic, t.restsUntil})
		}
	}
	slices.SortStableFunc(rested, func(a, b restedTopic) int { return cmp.Compare(a.since, b.since) })
	var due []visit
	for _, topic := range rested {
		if t := s.topics[topic.Name]; len(due) < TopicsPerPoll && t.hasNews(topic.Logs) {
			due = append(due, visit{Topic: t, logs: topic.Logs, now: now, ctx: s.ctx, fetch: s.fetch, registry: s.registry})
		}
	}
	for name, t := range s.topics {
		if listedAll && t.listedAt != s.polls {
			delete(s.topics, name)
		} else if t.Change != nil {
			changes = append(changes, *t.Change)
		}
	}
	if len(due) > 0 && !s.busy {
		s.busy = true
		s.working.Go(func() { s.visitAll(due) })
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Topic, b.Topic) })
	return changes
}

func (s *Sampler) visitAll(due []visit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range due {
		if s.debt.Requests >= FetchesPerPoll || s.debt.Bytes >= BytesPerPoll || s.ctx.Err() != nil {
			break
		}
		s.mu.Unlock()
		v.run()
		s.mu.Lock()
		s.debt = kafka.Spent{Requests: s.debt.Requests + v.spent.Requests, Bytes: s.debt.Bytes + v.spent.Bytes}
		if v.restsUntil = s.polls + restPolls; v.denied {
			v.restsUntil = s.polls + deniedPolls
		}
		// A poll may have found the topic gone, or made anew, meanwhile.
		if latest, watched := s.topics[v.Name]; watched && latest.MetAt.Equal(v.MetAt) {
			s.topics[v.Name] = v.Topic
		}
	}
	s.busy = false
}
