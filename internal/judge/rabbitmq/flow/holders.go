package flow

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// grip says whether a consumer may be holding its messages on purpose. The state file holds these words.
type grip string

const (
	// unseen means that there has been no look, or that it met no consumer with a message.
	unseen     grip = ""
	unreadable grip = "unreadable"
	// delaying is a worker that has made room for each task that it holds, as Celery does for those that are not due.
	delaying grip = "delaying"
	// roomy is a consumer with a prefetch that is not full, as Dramatiq has for its delayed tasks.
	roomy grip = "roomy"
	// pinned is a consumer whose prefetch is full or unlimited, or that has stopped sending heartbeats.
	pinned grip = "pinned"
)

func (g grip) mayBeOnPurpose() bool { return g == roomy || g == delaying }

// gripOrder runs from the least suspect to the most.
var gripOrder = []grip{unseen, delaying, roomy, unreadable, pinned}

// gripOf is for a channel of a queue whose consumers hold so many messages in all.
func gripOf(h snapshot.Holder, heldInQueue int64) grip {
	f := h.Figures
	if f == nil {
		if heldInQueue < h.Prefetch {
			return roomy
		}
		return unreadable
	}
	switch held := min(f.Held, heldInQueue); {
	case held == 0:
		return unseen
	case held <= f.Widened && f.Widened <= f.Held, f.Held < f.SharedPrefetch:
		return delaying
	case held < h.Prefetch && !f.Silent:
		return roomy
	}
	return pinned
}

// holder is what the looks have shown of one channel.
type holder struct {
	channel string
	suspect Suspect
	grip    grip
	// unlimited is set if nothing stops it from taking more.
	unlimited     bool
	held, settled int64
	// since is from when it has held messages and settled none. The counts are from that look: its own, and the queue's finished messages.
	since                                 time.Time
	heldThen, deliveredThen, finishedThen int64
	// holdingSince is from when every look has found it with some message, and zero if the latest did not.
	holdingSince time.Time
	// diligence goes down at each look that finds it frozen, and up at the others. A batch consumer's is negative.
	diligence int
	// frozen is set once a second look has confirmed that, and paged once it has been an incident.
	frozen, paged bool
	// turnsOver is set if it holds as many as at the last look, and has settled some since.
	turnsOver bool
	// missing counts the looks since a frozen channel has closed. It is kept for a few, as the message that froze it goes to another.
	missing int
}

const (
	mostDiligence    = 10
	looksOfAHandover = 3
)

func (h holder) isFull() bool { return h.grip == pinned && !h.unlimited }

// letNoneGo reports whether it has neither acknowledged nor rejected a message by the next look.
// Rejects have no counter: they show as deliveries that it no longer holds. The two figures may be seconds apart.
func (h holder) letNoneGo(next *snapshot.ChannelFigures) bool {
	return h.held > 0 && next.Held >= h.held && next.Settled == h.settled && next.Delivered-h.deliveredThen <= 2*next.Held+fewMessages
}

// holders follows a queue's consumers from look to look.
type holders struct {
	channels []holder
	lookedAt time.Time
	// inARow counts the looks since the queue last gave no cause for one.
	inARow int
	// timeout is the shortest consumer_timeout, and 0 until the broker has named one.
	timeout time.Duration
	// finished counts the queue's finished messages.
	finished int64
}

// look takes the channels of a queue. heldSince is from when the queue has held more than usual.
// It returns how many channels of the last look have gone, and the longest freeze that ended with the consumer in place.
func (hs *holders) look(at time.Time, seen []snapshot.Holder, heldInQueue int64, heldSince time.Time) (gone int, thawed time.Duration) {
	before := make(map[string]holder, len(hs.channels))
	for _, h := range hs.channels {
		before[h.channel] = h
	}
	hs.channels = make([]holder, 0, len(seen))
	var timeouts []time.Duration
	for _, c := range seen {
		last, known := before[c.Channel]
		delete(before, c.Channel)
		if c.Timeout > 0 {
			timeouts = append(timeouts, c.Timeout)
		}
		h := holder{channel: c.Channel, suspect: Suspect{c.Connection, c.Host}, grip: gripOf(c, heldInQueue), since: at, finishedThen: hs.finished}
		if f := c.Figures; f != nil {
			h.held, h.heldThen, h.deliveredThen, h.settled, h.unlimited = f.Held, f.Held, f.Delivered, f.Settled, c.Prefetch == 0 && f.SharedPrefetch == 0
		}
		if known {
			h.diligence, h.turnsOver = min(last.diligence+1, mostDiligence), h.held == last.held && h.settled > last.settled
		}
		switch {
		case known && c.Figures == nil:
			h = last
		case known && last.letNoneGo(c.Figures):
			h.since, h.heldThen, h.deliveredThen, h.finishedThen = last.since, last.heldThen, last.deliveredThen, last.finishedThen
			h.frozen, h.paged, h.diligence = true, last.paged, max(last.diligence-1, -mostDiligence)
		case known && last.frozen && !last.paged:
			thawed = max(thawed, at.Sub(last.since))
		case hs.inARow == 0 && !heldSince.IsZero():
			h.since = heldSince
		}
		if h.holdingSince = cmp.Or(last.holdingSince, h.since); h.grip == unseen {
			h.holdingSince = time.Time{}
		}
		hs.channels = append(hs.channels, h)
	}
	if len(timeouts) > 0 {
		hs.timeout = slices.Min(timeouts)
	}
	hs.inARow++
	for _, name := range slices.Sorted(maps.Keys(before)) {
		h := before[name]
		if h.missing == 0 {
			gone++
		}
		if h.missing++; h.frozen && h.unlimited && h.missing <= looksOfAHandover && !hs.handOver(h) {
			hs.channels = append(hs.channels, h)
		}
	}
	return gone, thawed
}

// handOver gives a closed channel's wait to one that has frozen since, and reports whether there is one.
func (hs *holders) handOver(closed holder) bool {
	i := slices.IndexFunc(hs.channels, func(h holder) bool { return h.frozen && h.missing == 0 && h.since.After(closed.since) })
	if i >= 0 {
		heir := &hs.channels[i]
		heir.since, heir.finishedThen, heir.paged = closed.since, closed.finishedThen, heir.paged || closed.paged
	}
	return i >= 0
}

// worst returns the most suspect channel: of equals the one that is frozen, or holds most. It is zero if there is none.
func (hs *holders) worst() (worst holder) {
	for _, h := range hs.channels {
		order := slices.Index(gripOrder, h.grip) - slices.Index(gripOrder, worst.grip)
		if order > 0 || order == 0 && h.grip != unseen && (h.frozen && !worst.frozen || h.frozen == worst.frozen && h.held > worst.held) {
			worst = h
		}
	}
	return worst
}

// allWork reports whether a second look has found no channel frozen.
func (hs *holders) allWork() bool {
	return hs.inARow > 1 && !slices.ContainsFunc(hs.channels, func(h holder) bool { return h.frozen && h.grip != delaying })
}

// anyHoldingSince reports whether some channel has had messages at every look since a time.
func (hs *holders) anyHoldingSince(at time.Time) bool {
	return slices.ContainsFunc(hs.channels, func(h holder) bool { return !h.holdingSince.IsZero() && !h.holdingSince.After(at) })
}

// allFull reports whether there are channels, and none can take another message.
func (hs *holders) allFull() bool {
	return len(hs.channels) > 0 && !slices.ContainsFunc(hs.channels, func(h holder) bool { return !h.isFull() })
}

// allFullAndWorking reports whether each channel that holds messages has a full prefetch, and settles. None is then being passed over.
func (hs *holders) allFullAndWorking() bool {
	return !slices.ContainsFunc(hs.channels, func(h holder) bool { return h.grip != unseen && (!h.isFull() || !h.turnsOver) })
}

// anyHoarding reports whether a frozen channel goes on taking messages.
func (hs *holders) anyHoarding() bool {
	return slices.ContainsFunc(hs.channels, func(h holder) bool { return h.frozen && h.unlimited && h.grip != delaying })
}

// verdict is about a consumer that settles nothing while its peers work. It pages if that consumer goes on taking messages.
func (hs *holders) verdict(now time.Time, patience time.Duration, witnessed, prompt bool) (w *Wait) {
	// Where each consumer settles only a few messages in that time, the queue is brisk but they may not be.
	leastByEachPeer := int64(10)
	if prompt {
		leastByEachPeer = 1
	}
	peers := int64(len(hs.channels) - 1)
	peerWorks := slices.ContainsFunc(hs.channels, func(h holder) bool { return h.diligence > 0 && !h.frozen })
	for i := range hs.channels {
		h := &hs.channels[i]
		outrun := peerWorks && hs.finished-h.finishedThen >= leastByEachPeer*peers
		// Only what a look has confirmed counts.
		if !h.frozen || h.grip == delaying || !h.paged && (hs.lookedAt.Sub(h.since) < patience || !outrun || h.missing > 0) {
			continue
		}
		one := &Wait{Since: h.since, Length: now.Sub(h.since), Stalled: true, Cause: Stuck, Sign: OneConsumer, Suspect: h.suspect}
		if h.paged = h.paged || witnessed && h.unlimited && h.held > h.heldThen; h.paged {
			one.Cause = Blocked
		}
		w = gravest(w, one)
	}
	return w
}
