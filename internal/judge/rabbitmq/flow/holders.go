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

// holder is what the looks have shown of one channel. Its JSON names are a stored format.
type holder struct {
	Channel string  `json:"channel"`
	Suspect Suspect `json:"suspect"`
	Grip    grip    `json:"grip,omitempty"`
	// Unlimited is set if nothing stops it from taking more.
	Unlimited bool  `json:"unlimited,omitempty"`
	Held      int64 `json:"held,omitempty"`
	Settled   int64 `json:"settled,omitempty"`
	// Since is from when it has held messages and settled none. Two counts are from that look, and FinishedSince is the whole queue's.
	Since         time.Time `json:"since"`
	HeldThen      int64     `json:"held_then,omitempty"`
	DeliveredThen int64     `json:"delivered_then,omitempty"`
	FinishedSince int64     `json:"finished_since,omitempty"`
	// HoldingSince is from when every look has found it with some message, and zero if the latest did not.
	HoldingSince time.Time `json:"holding_since,omitzero"`
	// Diligence goes down at each look that finds it frozen, and up at the others. A batch consumer's is negative.
	Diligence int `json:"diligence,omitempty"`
	// Frozen is set once a second look has confirmed that, and Paged once it has been an incident.
	Frozen bool `json:"frozen,omitempty"`
	Paged  bool `json:"paged,omitempty"`
	// Missing counts the looks since a frozen channel has closed. It is kept for a few, as the message that froze it goes to another.
	Missing int `json:"missing,omitempty"`

	// turnsOver is set if it holds as many as at the last look, and has settled some since.
	turnsOver bool
}

const (
	mostDiligence    = 10
	looksOfAHandover = 3
)

func (h holder) isFull() bool { return h.Grip == pinned && !h.Unlimited }

// letNoneGo reports whether it has neither acknowledged nor rejected a message by the next look.
// Rejects have no counter: they show as deliveries that it no longer holds. The two figures may be seconds apart.
func (h holder) letNoneGo(next *snapshot.ChannelFigures) bool {
	return h.Held > 0 && next.Held >= h.Held && next.Settled == h.Settled && next.Delivered-h.DeliveredThen <= 2*next.Held+fewMessages
}

// holders follows a queue's consumers from look to look.
type holders struct {
	channels []holder
	lookedAt time.Time
	// inARow counts the looks since the queue last gave no cause for one.
	inARow int
	// timeout is the shortest consumer_timeout, and 0 until the broker has named one.
	timeout time.Duration
}

func (hs *holders) addFinished(n int64) {
	for i := range hs.channels {
		hs.channels[i].FinishedSince += n
	}
}

// look takes the channels of a queue. heldSince is from when the queue has held more than usual.
// It returns how many channels of the last look have gone, and the longest freeze that ended with the consumer in place.
func (hs *holders) look(at time.Time, seen []snapshot.Holder, heldInQueue int64, heldSince time.Time) (gone int, thawed time.Duration) {
	before := make(map[string]holder, len(hs.channels))
	for _, h := range hs.channels {
		before[h.Channel] = h
	}
	hs.channels = make([]holder, 0, len(seen))
	var timeouts []time.Duration
	for _, c := range seen {
		last, known := before[c.Channel]
		delete(before, c.Channel)
		if c.Timeout > 0 {
			timeouts = append(timeouts, c.Timeout)
		}
		h := holder{Channel: c.Channel, Suspect: Suspect{c.Connection, c.Host}, Grip: gripOf(c, heldInQueue), Since: at}
		if f := c.Figures; f != nil {
			h.Held, h.HeldThen, h.DeliveredThen, h.Settled, h.Unlimited = f.Held, f.Held, f.Delivered, f.Settled, c.Prefetch == 0 && f.SharedPrefetch == 0
		}
		if known {
			h.Diligence, h.turnsOver = min(last.Diligence+1, mostDiligence), h.Held == last.Held && h.Settled > last.Settled
		}
		switch {
		case known && c.Figures == nil:
			h = last
		case known && last.letNoneGo(c.Figures):
			h.Since, h.HeldThen, h.DeliveredThen, h.FinishedSince = last.Since, last.HeldThen, last.DeliveredThen, last.FinishedSince
			h.Frozen, h.Paged, h.Diligence = true, last.Paged, max(last.Diligence-1, -mostDiligence)
		case known && last.Frozen && !last.Paged:
			thawed = max(thawed, at.Sub(last.Since))
		case hs.inARow == 0 && !heldSince.IsZero():
			h.Since = heldSince
		}
		if h.HoldingSince = cmp.Or(last.HoldingSince, h.Since); h.Grip == unseen {
			h.HoldingSince = time.Time{}
		}
		hs.channels = append(hs.channels, h)
	}
	if len(timeouts) > 0 {
		hs.timeout = slices.Min(timeouts)
	}
	hs.inARow++
	for _, name := range slices.Sorted(maps.Keys(before)) {
		h := before[name]
		if h.Missing == 0 {
			gone++
		}
		if h.Missing++; h.Frozen && h.Unlimited && h.Missing <= looksOfAHandover && !hs.handOver(h) {
			hs.channels = append(hs.channels, h)
		}
	}
	return gone, thawed
}

// handOver gives a closed channel's wait to one that has frozen since, and reports whether there is one.
func (hs *holders) handOver(closed holder) bool {
	i := slices.IndexFunc(hs.channels, func(h holder) bool { return h.Frozen && h.Missing == 0 && h.Since.After(closed.Since) })
	if i >= 0 {
		heir := &hs.channels[i]
		heir.Since, heir.FinishedSince, heir.Paged = closed.Since, closed.FinishedSince, heir.Paged || closed.Paged
	}
	return i >= 0
}

// worst returns the most suspect channel: of equals the one that is frozen, or holds most. It is zero if there is none.
func (hs *holders) worst() (worst holder) {
	for _, h := range hs.channels {
		order := slices.Index(gripOrder, h.Grip) - slices.Index(gripOrder, worst.Grip)
		if order > 0 || order == 0 && h.Grip != unseen && (h.Frozen && !worst.Frozen || h.Frozen == worst.Frozen && h.Held > worst.Held) {
			worst = h
		}
	}
	return worst
}

// allWork reports whether a second look has found no channel frozen.
func (hs *holders) allWork() bool {
	return hs.inARow > 1 && !slices.ContainsFunc(hs.channels, func(h holder) bool { return h.Frozen && h.Grip != delaying })
}

// anyHoldingSince reports whether some channel has had messages at every look since a time.
func (hs *holders) anyHoldingSince(at time.Time) bool {
	return slices.ContainsFunc(hs.channels, func(h holder) bool { return !h.HoldingSince.IsZero() && !h.HoldingSince.After(at) })
}

// allFull reports whether there are channels, and none can take another message.
func (hs *holders) allFull() bool {
	return len(hs.channels) > 0 && !slices.ContainsFunc(hs.channels, func(h holder) bool { return !h.isFull() })
}

// allFullAndWorking reports whether each channel that holds messages has a full prefetch, and settles. None is then being passed over.
func (hs *holders) allFullAndWorking() bool {
	return !slices.ContainsFunc(hs.channels, func(h holder) bool { return h.Grip != unseen && (!h.isFull() || !h.turnsOver) })
}

// anyHoarding reports whether a frozen channel goes on taking messages.
func (hs *holders) anyHoarding() bool {
	return slices.ContainsFunc(hs.channels, func(h holder) bool { return h.Frozen && h.Unlimited && h.Grip != delaying })
}

// verdict is about a consumer that settles nothing while its peers work. It pages if that consumer goes on taking messages.
func (hs *holders) verdict(now time.Time, patience time.Duration, witnessed, prompt bool) (w *Wait) {
	// Where each consumer settles only a few messages in that time, the queue is brisk but they may not be.
	leastByEachPeer := int64(10)
	if prompt {
		leastByEachPeer = 1
	}
	peers := int64(len(hs.channels) - 1)
	peerWorks := slices.ContainsFunc(hs.channels, func(h holder) bool { return h.Diligence > 1 && !h.Frozen }) // one look can meet the end of a batch
	for i := range hs.channels {
		h := &hs.channels[i]
		outrun := peerWorks && h.FinishedSince >= leastByEachPeer*peers
		// Only what a look has confirmed counts.
		if !h.Frozen || h.Grip == delaying || !h.Paged && (hs.lookedAt.Sub(h.Since) < patience || !outrun || h.Missing > 0) {
			continue
		}
		one := &Wait{Since: h.Since, Length: now.Sub(h.Since), Stalled: true, Cause: Stuck, Sign: OneConsumer, Suspect: h.Suspect}
		if h.Paged = h.Paged || witnessed && h.Unlimited && h.Held > h.HeldThen; h.Paged {
			one.Cause = Blocked
		}
		w = gravest(w, one)
	}
	return w
}
