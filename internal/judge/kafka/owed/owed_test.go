package owed

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// topicStory is one partition of dead letters, and a ledger that polls it.
type topicStory struct {
	*testing.T
	ledger     *Ledger
	now        time.Time
	polledAt   time.Time
	id         byte
	timestamps []time.Time // by offset; zero for a transaction's marker
	counted    int64
	start      int64
	// watched and unwatched are the commits of two groups.
	watched, unwatched int64
	unwatchedFails     bool
	askedUnwatched     int
}

func newStory(t *testing.T) *topicStory {
	return &topicStory{T: t, ledger: NewLedger(), now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), id: 1}
}

func (s *topicStory) write(letters int, age time.Duration) {
	for range letters {
		s.timestamps = append(s.timestamps, s.now.Add(-age))
	}
}

func (s *topicStory) pollAfter(wait time.Duration) Debt {
	s.now = s.now.Add(wait)
	end := int64(len(s.timestamps))
	snap := &snapshot.Kafka{Health: snapshot.Health{At: s.now}, AllTopics: true, AllGroups: true}
	snap.Topics = []snapshot.Topic{{Name: "dlq", ID: snapshot.TopicID{s.id}, Logs: []snapshot.Log{{Read: true, Start: s.start, Stable: end, End: end}}}}
	snap.Groups = []snapshot.Group{{Topics: []snapshot.GroupTopic{{Topic: &snap.Topics[0], Positions: []snapshot.Position{{Commit: s.watched, Committed: true}}}}}}
	s.ledger.Observe(snap, []string{"dlq"}, nil, func() (map[string][]snapshot.Position, bool) {
		s.askedUnwatched++
		return map[string][]snapshot.Position{"dlq": {{Commit: s.unwatched, Committed: true}}}, !s.unwatchedFails
	})
	if s.counted < end {
		s.ledger.Arrived([]snapshot.Fetch{{Topic: "dlq", From: s.counted, Until: end}}, s.polledAt)
	}
	s.counted, s.polledAt = end, s.now
	var answers []snapshot.Fetched
	for _, f := range s.ledger.Fetches() {
		answer := snapshot.Fetched{Next: f.From}
		for ; answer.Next < f.Until && len(answer.Records) < f.MaxRecords; answer.Next++ {
			if at := s.timestamps[answer.Next]; !at.IsZero() {
				answer.Records = append(answer.Records, snapshot.Record{Offset: answer.Next, Time: at})
			}
		}
		answers = append(answers, answer)
	}
	return s.ledger.Judge(answers, func(string, int32, int64) (time.Time, bool) { return time.Time{}, false }, s.now)[0]
}

func (s *topicStory) restart() {
	var m Memory
	stored, err := json.Marshal(s.ledger.Memory())
	if err != nil || json.Unmarshal(stored, &m) != nil {
		s.Fatal(err, string(stored))
	}
	s.ledger = NewLedger()
	s.ledger.Recall(m)
}

func (s *topicStory) wantAfter(wait time.Duration, count int64, waited time.Duration) Debt {
	s.Helper()
	d := s.pollAfter(wait)
	if d.Unknown || d.Count != count || d.Waited(s.now) != waited {
		s.Fatalf("%d have waited %v, want %d and %v: %+v", d.Count, d.Waited(s.now), count, waited, d)
	}
	return d
}

const poll, day = 15 * time.Second, 24 * time.Hour

func TestTheWaitCountsFromTheArrival(t *testing.T) {
	s := newStory(t)
	s.wantAfter(0, 0, 0)
	s.write(2, 2*day)
	if d := s.wantAfter(poll, 2, poll); !d.Oldest.Equal(s.timestamps[0]) || !d.First[0].Timestamp.Equal(d.Oldest) {
		t.Errorf("retention goes by the timestamp, which is lost: %+v", d)
	}
	s.restart()
	s.wantAfter(5*time.Hour-poll, 2, 5*time.Hour)
	s.write(1, 3*day)
	s.wantAfter(19*time.Hour, 3, day)
	s.restart()
	s.watched = 2
	s.wantAfter(0, 1, 19*time.Hour)
}

func TestWhatWasThereAtTheStartGoesByItsTimestamp(t *testing.T) {
	s := newStory(t)
	s.write(1, 3*time.Hour)
	s.write(1, 2*day) // it came after the first, whatever it says
	s.wantAfter(0, 2, 3*time.Hour)
}

func TestATrueTimestampDatesWhatCameDuringAnOutage(t *testing.T) {
	s := newStory(t)
	s.pollAfter(0)
	s.restart()
	s.now = s.now.Add(3 * day)
	s.write(1, time.Hour)
	s.wantAfter(0, 1, time.Hour)
}

func TestArrivalsStayFewAndKeepTheFirst(t *testing.T) {
	s := newStory(t)
	s.pollAfter(0)
	for i := range 1000 {
		s.write(1, 30*day)
		s.wantAfter(10*time.Minute, int64(i+1), time.Duration(i+1)*10*time.Minute)
	}
	if kept := len(s.ledger.Memory()["dlq"].Arrivals[0]); kept > 26 {
		t.Errorf("%d arrivals are kept", kept)
	}
}

func TestAGroupThatIsNotWatchedHandlesDeadLetters(t *testing.T) {
	s := newStory(t)
	s.write(10, 2*day)
	s.watched = 10
	if s.wantAfter(0, 0, 0); s.askedUnwatched > 0 {
		t.Error("other groups were read, though nothing was owed")
	}
	s.write(10, 0)
	s.wantAfter(poll, 10, poll)
	s.unwatched = 21 // left from an earlier topic of that name
	s.wantAfter(poll, 10, 2*poll)
	if s.unwatched, s.unwatchedFails = 20, true; !s.pollAfter(poll).Unknown {
		t.Error("a count without all groups")
	}
	s.unwatchedFails, s.start = false, 20
	if d := s.wantAfter(poll, 0, 0); d.Fate != Consumed || d.Lost != 0 {
		t.Errorf("read, and then deleted: %+v", d)
	}
}

func TestLossesAreCountedWithoutMarkers(t *testing.T) {
	s := newStory(t)
	for range 1000 {
		s.write(1, time.Hour)
		s.timestamps = append(s.timestamps, time.Time{})
	}
	s.wantAfter(0, 1000, time.Hour)
	s.start = 200
	if d := s.wantAfter(0, 900, time.Hour); d.Fate != Deleted || d.Lost != 100 {
		t.Errorf("after retention: %+v", d)
	}
	s.restart()
	s.id, s.timestamps, s.start, s.counted = 2, nil, 0, 0
	if d := s.wantAfter(poll, 0, 0); d.Lost != 1000 {
		t.Errorf("after the topic was made anew: %+v", d)
	}
}
