package errorqueue

import (
	"math"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// skew is how far apart in time a queue's depth and its counters may be, with the broker's default
// statistics interval of 5 s. Taking them as one moment would count a replayed backlog as a flood.
const skew = 10 * time.Second

// arrivals counts the messages that reach an error queue. The broker has no such counter, so three
// witnesses stand in for it. Each misses some arrivals and invents none; the one furthest ahead is believed.
type arrivals struct {
	// unseen turns depth plus settlements into held. It grows by what purges and expiry remove.
	unseen   int64
	purgedAt time.Time // when it last grew
	// What each witness has missed, as far as the others have shown.
	missedByHeld, missedByPublished, missedBySent int64
	// unreported is how much of the backlog at the start no counter had shown. They may still do so, for two skews.
	start      time.Time
	unreported int64
	// tallies is oldest first and never empty. It covers a minute, and two skews.
	tallies []tally
}

type tally struct {
	at                time.Time
	messages, settled int64
	// The witnesses: what the queue held or settled, what was published to it, and that plus its feeders' rejects.
	held, published, sent int64
	total                 int64
}

// newArrivals starts at total. What the queue holds by then is no arrival.
func newArrivals(at time.Time, depth snapshot.Depth, counters snapshot.Counters, total int64) *arrivals {
	a := &arrivals{
		start: at, unseen: -depth.Messages - counters.Settled,
		missedByHeld: total, missedByPublished: total - counters.Published, missedBySent: total - counters.Published,
		tallies: []tally{{
			at: at, messages: depth.Messages, settled: counters.Settled,
			published: counters.Published, sent: counters.Published, total: total,
		}},
	}
	if depth.Consumers > 0 && depth.Messages > depth.Unacked {
		a.unseen = math.MinInt64 / 2 // in the midst of draining, one reading is no baseline
	}
	return a
}

// observe takes a reading, and the feeders' rejects since the last one. Those are believed only
// while the queue is blind, that is, while it may drop what it gets.
func (a *arrivals) observe(at time.Time, messages int64, counters snapshot.Counters, rejects int64, blind bool) {
	last := a.latest()
	now := tally{
		at: at, messages: messages, settled: counters.Settled, published: counters.Published,
		sent: last.sent + counters.Published - last.published + rejects,
	}
	if last.at.Sub(a.start) < 2*skew {
		late := min(a.unreported, now.sent-last.sent)
		a.unreported -= late
		a.missedBySent -= late
		a.missedByPublished -= min(late, now.published-last.published)
	}
	then := a.tallies[a.before(at, skew)]
	if unseen := then.held - then.messages - now.settled; at.Sub(then.at) >= skew && unseen > a.unseen {
		a.unseen, a.purgedAt = unseen, at
	}
	blind = blind || !then.at.After(a.purgedAt) // a purge hides as many arrivals as it removes
	now.held = max(last.held, now.messages+then.settled+a.unseen)

	// A witness may itself be a skew late. What it has not reported after two, it has missed.
	old := a.before(then.at, skew)
	agreed := a.tallies[old]
	// While a backlog drains, held is later still. It has not missed what it may yet report.
	mostHeld := max(now.held, max(then.messages, now.messages)+now.settled+a.unseen)
	a.missedByHeld = max(a.missedByHeld, agreed.total-mostHeld)
	a.missedByPublished = max(a.missedByPublished, agreed.total-now.published)
	a.missedBySent = max(a.missedBySent, agreed.total-now.sent)
	now.total = max(last.total, now.held+a.missedByHeld, now.published+a.missedByPublished)
	if blind {
		now.total = max(now.total, now.sent+a.missedBySent)
	} else {
		a.missedBySent = min(a.missedBySent, now.total-agreed.sent)
	}
	a.tallies = append(a.tallies[min(old, a.before(at, time.Minute)):], now)
}

func (a *arrivals) latest() tally { return a.tallies[len(a.tallies)-1] }

// before returns the index of the newest tally that is at least age older than t, or of the oldest.
func (a *arrivals) before(t time.Time, age time.Duration) int {
	i := len(a.tallies) - 1
	for i > 0 && t.Sub(a.tallies[i].at) < age {
		i--
	}
	return i
}

// lastMinute returns the arrivals of the last minute, or of less if that is all there is.
func (a *arrivals) lastMinute() int64 {
	now := a.latest()
	i := a.before(now.at, time.Minute)
	count := now.total - a.tallies[i].total
	if a.tallies[i].at.Before(now.at.Add(-time.Minute)) && i+1 < len(a.tallies) {
		// Only part of the oldest step lies within the minute.
		first, second := a.tallies[i], a.tallies[i+1]
		outside := (now.at.Sub(first.at) - time.Minute).Seconds() / second.at.Sub(first.at).Seconds()
		count -= int64(outside * float64(second.total-first.total))
	}
	return count
}
