package flow

import (
	"cmp"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// lookEvery returns how often the queue's consumers should be read, and 0 if it gives no cause.
// Each kind of wait says whether it does. The sooner a look can bring a page, the more often one is taken.
func (ws *waits) lookEvery(now time.Time, settings Settings) time.Duration {
	st, hs := &ws.stall, &ws.holders
	holding := st.recent.most(unacked) > 0 && st.countsDeliveries
	pauses := holding && st.givesCause(settings)
	sits := holding && (ws.surplus.givesCause(now, st, &ws.dying, settings) || hs.anyHoarding() || ws.nearsTimeout(now))
	lags := holding && ws.backlog.givesCause(st.recent.last(), ws.dying.rate, hs, settings)
	harmless := hs.worst().Grip == delaying || pauses && st.pause.Grip != unseen && !st.pace.witnessed(settings)
	switch {
	case ws.dying.givesCause(now, settings):
		return settings.moment()
	case pauses && !harmless && st.pause.Held < settings.StallAfter:
		return settings.moment() / 2 // a blocked client is silent for only a minute or two before the broker drops it
	case (pauses || sits) && !harmless, ws.laggard != nil && ws.laggard.givesCause():
		return settings.moment()
	case pauses || sits || lags:
		return settings.StallAfter
	}
	return 0
}

// isDue reports whether a period has passed, or so nearly that jitter would otherwise cost a whole poll.
func isDue(last, now time.Time, period time.Duration) bool { return now.Sub(last) >= period*9/10 }

func (ws *waits) nearsTimeout(now time.Time) bool {
	return now.Sub(ws.oldestHeld(now)).Seconds() >= lookAtTimeout*cmp.Or(ws.holders.timeout, defaultTimeout).Seconds()
}

// looked hands the queue's channels to each kind of wait. peakUnacked is the most that they have been seen to hold.
func (ws *waits) looked(now time.Time, seen []snapshot.Holder, peakUnacked int64, settings Settings) {
	st, hs, last := &ws.stall, &ws.holders, ws.stall.recent.last()
	if ws.laggard != nil {
		if ws.laggard.looked(now, seen, settings); st.pause.Since.IsZero() {
			hs.channels, hs.inARow = nil, 0
			return
		}
		seen = slices.DeleteFunc(slices.Clone(seen), func(h snapshot.Holder) bool { return h.Offsets != nil }) // the counters say nothing of those
	}
	gone, thawed := hs.look(now, seen, last.Unacked, ws.surplus.Since)
	ws.dying.replaced(gone)
	worst := hs.worst()
	if worst.Grip == pinned && worst.Unlimited && !ws.surplus.isPrompt() && st.pace.batch.mayHold(last.Depth, peakUnacked) {
		worst.Grip = delaying
	}
	st.looked(worst.Grip, worst.Suspect, gone, settings)
	if hs.allWork() {
		ws.backlog = backlog{}
	}
	if refuted := ws.surplus.looked(now, hs, thawed, settings); refuted || hs.allFull() {
		st.passedOver = 0 // no later message could overtake them
	}
	if ws.surplus.sitsOnMessages() && st.pace.witnessed(settings) {
		ws.dropout.looked(worst, hs.inARow == 1, last.Consumers)
	}
}
