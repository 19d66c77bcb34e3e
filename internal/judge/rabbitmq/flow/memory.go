package flow

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/habit"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/stored"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Memory is what outlasts a restart of one queue's flow. Its JSON names are a stored format, and its durations are nanoseconds.
// Most parts are zero for a healthy queue, and are then left out.
type Memory struct {
	// The last reading, and for how long the queue had been watched by then.
	At              time.Time       `json:"at"`
	Watched         time.Duration   `json:"watched,omitempty"`
	Counters        stored.Counters `json:"counters,omitzero"`
	Messages        int64           `json:"messages,omitempty"`
	Unacked         int64           `json:"unacked,omitempty"`
	Withheld        int64           `json:"withheld,omitempty"`
	Consumers       int64           `json:"consumers,omitempty"`
	HeldDeadLetters int64           `json:"held_dead_letters,omitempty"`
	// Away is the share of the counters that an absent node has taken along.
	Away stored.Counters `json:"away,omitzero"`

	Habit       habit.Saved `json:"habit,omitzero"`
	HadConsumer bool        `json:"had_consumer,omitempty"`
	Known       known       `json:"known,omitzero"`

	Queued    stored.Trail  `json:"queued,omitempty"`
	Held      stored.Trail  `json:"held,omitempty"`
	Pause     pause         `json:"pause,omitzero"`
	Holders   []holder      `json:"holders,omitempty"`
	Looks     savedLooks    `json:"looks,omitzero"`
	Surplus   spell         `json:"surplus,omitzero"`
	Dying     savedDying    `json:"dying,omitzero"`
	Dropout   dropout       `json:"dropout,omitzero"`
	Backlog   backlog       `json:"backlog,omitzero"`
	Retries   retries       `json:"retries,omitzero"`
	Claim     claim         `json:"claim,omitzero"`
	Loop      turns         `json:"loop,omitzero"`
	Earlier   []savedSample `json:"earlier,omitempty"`
	Lingering lingering     `json:"lingering,omitzero"`
	Failures  savedFailures `json:"failures,omitzero"`
	Stream    streamReader  `json:"stream,omitzero"`
	Laggard   *laggard      `json:"laggard,omitempty"`
}

// known is what has been learned about a queue's consumers, besides their habit.
type known struct {
	Delivers     bool          `json:"delivers,omitempty"`
	Finished     bool          `json:"finished,omitempty"`
	Returned     bool          `json:"returned,omitempty"`
	Polled       bool          `json:"polled,omitempty"`
	Attended     time.Duration `json:"attended,omitempty"`
	LongestPause time.Duration `json:"longest_pause,omitempty"`
	SincePause   time.Duration `json:"since_pause,omitempty"`
	PeakHeld     int64         `json:"peak_held,omitempty"`
	UsualHeld    int64         `json:"usual_held,omitempty"`
	PassedOver   int64         `json:"passed_over,omitempty"`
	PromptPolls  int           `json:"prompt_polls,omitempty"`
	Holds        habit.Saved   `json:"holds,omitzero"`
	HeldLongAt   time.Time     `json:"held_long_at,omitzero"`
	UsualTurns   int64         `json:"usual_turns,omitempty"`
	Empty        float32       `json:"empty,omitempty"`
	Batch        batch         `json:"batch,omitzero"`
	Rate         float32       `json:"rate,omitempty"`
	Timeout      time.Duration `json:"consumer_timeout,omitempty"`
}

type savedLooks struct {
	Last        time.Time `json:"last,omitzero"`
	InARow      int       `json:"in_a_row,omitempty"`
	NearTimeout time.Time `json:"near_timeout,omitzero"`
}

type savedDying struct {
	Quiet     time.Duration `json:"quiet,omitempty"`
	Returning time.Duration `json:"returning,omitempty"`
	streak
}

// savedFailures holds the unsettled messages that have not been counted yet, by each way of counting them.
type savedFailures struct {
	NotRejected  int64         `json:"not_rejected,omitempty"`
	Peeked       int64         `json:"peeked,omitempty"`
	ByRejects    int64         `json:"by_rejects,omitempty"`
	ByLimit      int64         `json:"by_limit,omitempty"`
	Redelivered  int64         `json:"redelivered,omitempty"`
	Settled      int64         `json:"settled,omitempty"`
	Came         int64         `json:"came,omitempty"`
	Turns        float32       `json:"turns,omitempty"`
	HighestDepth int64         `json:"highest_depth,omitempty"`
	DoubtedFor   time.Duration `json:"doubted_for,omitempty"`
	Proofs       [4]int64      `json:"proofs,omitzero"` // the highest excess and its rises, by rejects and by the limit
	TrustedFor   time.Duration `json:"trusted_for,omitempty"`
}

// savedSample is a reading before the last, which a proof of loss may need. Its totals are relative to the last one's.
type savedSample struct {
	Clock  time.Duration   `json:"clock"`
	Depth  [5]int64        `json:"depth"` // messages, unacknowledged, withheld, consumers, held dead letters
	Totals stored.Counters `json:"totals"`
}

// Memory returns a copy of what is worth keeping. It is zero for a queue that has never been read.
func (h *History) Memory() Memory {
	if h.lastAt.IsZero() {
		return Memory{}
	}
	last, ws, l, d := h.recent.last(), &h.waits, &h.loop, &h.discards
	st := &ws.stall
	m := Memory{
		At: h.lastAt, Watched: last.clock, Counters: stored.OfCounters(*h.meter.last), Away: stored.OfCounters(h.meter.away),
		Messages: last.Messages, Unacked: last.Unacked, Withheld: last.Withheld, Consumers: last.Consumers, HeldDeadLetters: last.HeldDeadLetters,
		Habit: st.pace.habit.Save(), HadConsumer: st.hadConsumer, Lingering: h.lingering, Retries: h.retries, Claim: d.claim, Loop: l.turns, Stream: h.stream,
		Known: known{
			Delivers: st.countsDeliveries, Finished: st.hasFinished, Returned: h.hasReturned, Polled: h.polled, Attended: st.attended,
			LongestPause: st.pace.longest, PeakHeld: h.peakUnacked, UsualHeld: ws.surplus.usual, PassedOver: st.passedOver,
			PromptPolls: ws.surplus.promptPolls, Holds: ws.surplus.holds.Save(), HeldLongAt: ws.surplus.heldLongAt, UsualTurns: l.usualTurns,
			Rate: float32(ws.dying.rate), Empty: float32(ws.dying.empty), Batch: st.pace.batch, Timeout: ws.holders.timeout,
		},
		Failures: savedFailures{
			NotRejected: unsettled(last) - h.rejects.counted, Peeked: h.rejects.peeked,
			ByRejects: d.byRejects.beyond(unsettled(last), d.gone), ByLimit: d.byLimit.beyond(unsettled(last), d.gone),
			HighestDepth: d.highestDepth,
			Proofs:       [4]int64{d.byRejects.highest, int64(d.byRejects.rises), d.byLimit.highest, int64(d.byLimit.rises)},
			DoubtedFor:   max(0, d.doubtUntil-last.clock), TrustedFor: max(0, d.trustUntil-last.clock),
		},
	}
	if !st.pace.learnedAt.IsZero() {
		m.Known.SincePause = h.lastAt.Sub(st.pace.learnedAt) + 1 // never 0, which stands for none
	}
	if f := &m.Failures; f.ByLimit > 0 {
		f.Redelivered, f.Settled, f.Came, f.Turns = d.since.redelivered, d.since.settled, d.since.came, d.since.turns
	}
	if d.unproven(last) > 0 || h.recent.most(unsettled) > h.recent.least(unsettled) {
		for _, s := range h.recent[:len(h.recent)-1] {
			m.Earlier = append(m.Earlier, savedSample{s.clock, [5]int64{s.Messages, s.Unacked, s.Withheld, s.Consumers, s.HeldDeadLetters}, stored.OfCounters(s.totals.Minus(last.totals))})
		}
	}
	m.Stream.asSeen = nil
	ws.save(&m)
	return m
}

// Recall takes an earlier exporter's memory, before the first reading. That reading then shows what is still true.
// The totals start at 0 again.
func (h *History) Recall(m Memory) {
	if m.At.IsZero() {
		return
	}
	k, f, ws := m.Known, m.Failures, &h.waits
	h.lastAt, h.recalled, h.polled, h.hasReturned, h.peakUnacked = m.At, true, k.Polled, k.Returned, k.PeakHeld
	h.meter = meter{last: new(m.Counters.Counters()), away: m.Away.Counters(), fellAt: m.At}
	h.recent = nil
	for _, s := range append(slices.Clip(m.Earlier), savedSample{Clock: m.Watched, Depth: [5]int64{m.Messages, m.Unacked, m.Withheld, m.Consumers, m.HeldDeadLetters}}) {
		depth := snapshot.Depth{Messages: s.Depth[0], Unacked: s.Depth[1], Withheld: s.Depth[2], Consumers: s.Depth[3], HeldDeadLetters: s.Depth[4]}
		h.recent = append(h.recent, sample{s.Clock, depth, s.Totals.Counters()})
	}
	h.rejects = rejects{counted: -f.NotRejected, peeked: f.Peeked}
	h.discards = discards{
		byRejects:  excess{unsettled: -f.ByRejects, highest: f.Proofs[0], rises: int(f.Proofs[1])},
		byLimit:    excess{unsettled: -f.ByLimit, highest: f.Proofs[2], rises: int(f.Proofs[3])},
		since:      returns{f.Redelivered, f.Settled, f.Came, f.Turns},
		doubtUntil: m.Watched + f.DoubtedFor, trustUntil: m.Watched + f.TrustedFor, highestDepth: f.HighestDepth,
	}
	h.loop = loop{usualTurns: k.UsualTurns, turns: m.Loop}
	h.lingering, h.retries, h.discards.claim, h.stream = m.Lingering, m.Retries, m.Claim, m.Stream

	ws.stall = stall{
		pace: pace{habit: m.Habit.Habit(), longest: k.LongestPause, batch: k.Batch}, recent: h.recent.back(1),
		hadConsumer: m.HadConsumer, countsDeliveries: k.Delivers, hasFinished: k.Finished, attended: k.Attended, passedOver: k.PassedOver,
	}
	if k.SincePause > 0 {
		ws.stall.pace.learnedAt = m.At.Add(1 - k.SincePause)
	}
	ws.surplus = surplus{usual: k.UsualHeld, promptPolls: k.PromptPolls, holds: k.Holds.Habit(), heldLongAt: k.HeldLongAt}
	ws.dying.rate, ws.dying.empty, ws.holders.timeout = float64(k.Rate), float64(k.Empty), k.Timeout
	ws.recall(m)
}

func (ws *waits) save(m *Memory) {
	m.Queued, m.Held, m.Holders = ws.queued.save(m.At), ws.held.save(m.At), slices.Clone(ws.holders.channels)
	m.Pause, m.Surplus, m.Dropout, m.Backlog, m.Laggard = ws.stall.pause, ws.surplus.spell, ws.dropout, ws.backlog, ws.laggard.clone()
	m.Pause.depths = nil
	if hs := &ws.holders; hs.inARow > 0 || ws.laggard != nil {
		m.Looks = savedLooks{Last: hs.lookedAt, InARow: hs.inARow, NearTimeout: ws.nearTimeout}
	}
	if d := &ws.dying; d.returning > 0 || !d.streak.Since.IsZero() {
		m.Dying = savedDying{d.quiet, d.returning, d.streak}
	}
}

func (ws *waits) recall(m Memory) {
	ws.queued, ws.held, ws.holders.channels = recallLine(m.Queued, m.At), recallLine(m.Held, m.At), slices.Clone(m.Holders)
	ws.stall.pause, ws.surplus.spell, ws.dropout, ws.backlog, ws.laggard = m.Pause, m.Surplus, m.Dropout, m.Backlog, m.Laggard.clone()
	ws.holders.lookedAt, ws.holders.inARow, ws.nearTimeout = m.Looks.Last, m.Looks.InARow, m.Looks.NearTimeout
	ws.dying.quiet, ws.dying.returning, ws.dying.streak = m.Dying.Quiet, m.Dying.Returning, m.Dying.streak
}

// OutcomesMemory is what is kept of a queue's Outcomes. Its trails end at 0, and their times count from the flow's last reading.
type OutcomesMemory struct {
	Settled      stored.Trail `json:"settled,omitempty"`
	Returned     stored.Trail `json:"returned,omitempty"`
	Handled      stored.Trail `json:"handled,omitempty"`
	Failed       stored.Trail `json:"failed,omitempty"`
	Discarded    stored.Trail `json:"discarded,omitempty"`
	UsualSuccess float32      `json:"usual_success,omitempty"`
	FailedInARow int64        `json:"failed_in_a_row,omitempty"`
}

// Memory returns a copy of what is worth keeping: nothing, unless messages have lately failed or come back.
func (o *Outcomes) Memory() *OutcomesMemory {
	if o.Failed.Within(OutcomeWindow)+o.Returned.Within(OutcomeWindow)+o.Discarded.Within(OutcomeWindow) == 0 {
		return nil
	}
	pack := func(t Tally) stored.Trail { return stored.OfTrail(t.trail, o.at, t.Total) }
	return &OutcomesMemory{pack(o.Settled), pack(o.Returned), pack(o.Handled), pack(o.Failed), pack(o.Discarded), float32(o.success.usual), o.success.failedSince}
}

// Outcomes is the reverse of Outcomes.Memory. at is the time of the flow's last reading. m may be nil.
func (m *OutcomesMemory) Outcomes(at time.Time) Outcomes {
	if m == nil {
		return Outcomes{at: at}
	}
	unpack := func(t stored.Trail) Tally { return Tally{trail: t.Trail(at, 0)} }
	return Outcomes{
		Settled: unpack(m.Settled), Returned: unpack(m.Returned), Handled: unpack(m.Handled), Failed: unpack(m.Failed), Discarded: unpack(m.Discarded),
		at: at, success: success{usual: float64(m.UsualSuccess), failedSince: m.FailedInARow},
	}
}
