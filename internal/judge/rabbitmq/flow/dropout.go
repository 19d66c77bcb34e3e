package flow

import "time"

// dropout is one of several consumers that stopped settling, left with its messages in hand, and has not been replaced.
// Its peers soon settle those messages, so nothing else shows it. The zero value is none. Its JSON names are a stored format.
type dropout struct {
	// The consumer, from when it has sat on how many messages, and how many consumers there were with it.
	Suspect   Suspect   `json:"suspect"`
	Since     time.Time `json:"since"`
	Held      int64     `json:"held"`
	Consumers int64     `json:"consumers"`
	// LeftAt is zero while it is there.
	LeftAt time.Time `json:"left_at,omitzero"`
}

// missedPages is for how many stall-afters a consumer that has gone is a page. After that, the others are taken to be enough.
const missedPages = 3

func (d *dropout) observe(s step, settings Settings) {
	now, isGone := s.recent.last(), !d.LeftAt.IsZero()
	isThere := now.Consumers >= d.Consumers
	switch {
	case now.Consumers == 0, isGone && (isThere || s.at.Sub(d.LeftAt) > (1+missedPages)*settings.StallAfter):
		*d = dropout{}
	case isGone || now.Unacked >= d.Held:
	case !isThere && s.recent.back(2).grown().Redelivered >= d.Held:
		d.LeftAt = s.at
	case s.recent.back(1).most(unacked) < d.Held:
		*d = dropout{} // it has settled them, or has been replaced at once
	}
}

// looked takes the most suspect consumer of a queue that sits on messages. The first look must do, since it may be gone by the second.
func (d *dropout) looked(worst holder, isFirstLook bool, consumers int64) {
	if worst.Grip == pinned && (worst.Frozen || isFirstLook) && d.LeftAt.IsZero() {
		*d = dropout{Suspect: worst.Suspect, Since: worst.Since, Held: worst.Held, Consumers: consumers}
	}
}

func (d *dropout) verdict(now time.Time, settings Settings) *Wait {
	if d.LeftAt.IsZero() || now.Sub(d.LeftAt) < settings.StallAfter {
		return nil
	}
	return &Wait{Since: d.Since, Length: d.LeftAt.Sub(d.Since), Stalled: true, Cause: Blocked, Sign: Dropped, Suspect: d.Suspect}
}
