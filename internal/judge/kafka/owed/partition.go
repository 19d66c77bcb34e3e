package owed

import (
	"math"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/handled"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// lettersRead is how many owed dead letters of a partition are known one by one.
const lettersRead = 512

const none = -1

type partition struct {
	// From is where the debt starts: a group has passed what lies before, or it has been deleted.
	From int64 `json:"from"`
	// First is the first owed dead letter of the last poll, or none.
	First int64 `json:"first"`

	log   snapshot.Log
	marks handled.Marks
	// letters holds all that are owed between From and readUntil.
	letters   []letter
	readUntil int64
}

type letter struct {
	offset int64
	at     time.Time // zero if its timestamp is not plausible
}

// observe returns what has become of the first owed dead letter, if anything, and how many have been deleted unhandled.
func (p *partition) observe(log snapshot.Log, marks handled.Marks, passed int64) (fate Fate, lost int64) {
	if marks.Lacks(p.marks) || log.End < max(p.From, p.readUntil) {
		p.From, p.letters, p.readUntil = min(max(p.From, 0), log.End), nil, 0
	}
	switch {
	case p.First == none:
	case marks.Of(p.First) == handled.Sent:
		fate = Replayed
	case marks.Of(p.First) == handled.Dismissed:
		fate = Dismissed
	case p.First < passed:
		fate = Consumed
	case p.First < log.Start:
		fate = Deleted
	}
	p.log, p.marks = log, marks
	p.advance(passed)
	lost = p.count(log.Start)
	p.advance(log.Start)
	return fate, lost
}

func (p *partition) advance(to int64) {
	p.From = max(p.From, to)
	p.readUntil = max(p.readUntil, p.From)
	p.letters = slices.DeleteFunc(p.letters, func(l letter) bool { return l.offset < p.From || p.marks.Of(l.offset) != "" })
}

func (p *partition) take(answer snapshot.Fetched, now time.Time) {
	for _, record := range answer.Records {
		if !snapshot.PlausibleTimestamp(record.Time, now.Add(time.Minute)) { // a producer's clock may be a little ahead
			record.Time = time.Time{}
		}
		if p.marks.Of(record.Offset) == "" {
			p.letters = append(p.letters, letter{record.Offset, record.Time})
		}
	}
	p.readUntil = max(p.readUntil, answer.Next)
}

// first returns the first offset that may be owed. It is not below the log's stable offset if none is.
func (p *partition) first() int64 {
	if len(p.letters) > 0 {
		return p.letters[0].offset
	}
	return p.marks.FirstUnmarked(p.readUntil)
}

// count returns how many are owed below an offset.
func (p *partition) count(until int64) int64 {
	known, _ := slices.BinarySearchFunc(p.letters, until, func(l letter, offset int64) int { return int(min(max(l.offset-offset, -1), 1)) })
	rest := float64(p.marks.Unmarked(p.readUntil, until))
	if n := len(p.letters); n > 1 && rest > 0 {
		rest *= float64(n-1) / float64(p.marks.Unmarked(p.letters[0].offset, p.letters[n-1].offset))
	}
	return int64(known) + int64(math.Floor(rest))
}

// times returns the timestamps of the first and the oldest letter that has one. Connect and Streams keep those of the source, in any order.
func (p *partition) times() (first, oldest time.Time) {
	for _, l := range p.letters {
		switch {
		case l.at.IsZero():
		case first.IsZero():
			first, oldest = l.at, l.at
		case l.at.Before(oldest):
			oldest = l.at
		}
	}
	return first, oldest
}
