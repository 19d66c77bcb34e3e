package flow

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/stored"
)

// The open waits of a Memory. Their JSON names are a stored format.

type savedPause struct {
	Since        time.Time     `json:"since,omitzero"`
	StartUnknown bool          `json:"start_unknown,omitempty"`
	Paged        Cause         `json:"paged,omitempty"`
	Length       time.Duration `json:"length,omitempty"`
	Idle         time.Duration `json:"idle,omitempty"`
	Held         time.Duration `json:"held,omitempty"`
	Blocked      time.Duration `json:"blocked,omitempty"`
	Unattended   time.Duration `json:"unattended,omitempty"`
	Holding      bool          `json:"holding,omitempty"`
	Grip         grip          `json:"grip,omitempty"`
	Suspect      Suspect       `json:"suspect,omitzero"`
	Attempts     int           `json:"attempts,omitempty"`
	Turns        float64       `json:"turns,omitempty"`
	MostHeld     int64         `json:"most_held,omitempty"`
	LastAttempt  time.Duration `json:"last_attempt,omitempty"`
	BackOff      time.Duration `json:"back_off,omitempty"`
	ConsumerLeft bool          `json:"consumer_left,omitempty"`
	Replaced     bool          `json:"replaced,omitempty"`
	FilledAt     time.Duration `json:"filled_at,omitempty"`
	Postponed    int64         `json:"postponed,omitempty"`
	Finished     int64         `json:"finished,omitempty"`
	FinishedAt   time.Time     `json:"finished_at,omitzero"`
	Overdue      bool          `json:"overdue,omitempty"`
	Abandoned    bool          `json:"abandoned,omitempty"`
}

type savedHolder struct {
	Channel       string    `json:"channel"`
	Suspect       Suspect   `json:"suspect"`
	Grip          grip      `json:"grip,omitempty"`
	Unlimited     bool      `json:"unlimited,omitempty"`
	Held          int64     `json:"held,omitempty"`
	Settled       int64     `json:"settled,omitempty"`
	Since         time.Time `json:"since"`
	HoldingSince  time.Time `json:"holding_since,omitzero"`
	HeldThen      int64     `json:"held_then,omitempty"`
	DeliveredThen int64     `json:"delivered_then,omitempty"`
	Missing       int       `json:"missing,omitempty"`
	Diligence     int       `json:"diligence,omitempty"`
	FinishedSince int64     `json:"finished_since,omitempty"`
	Frozen        bool      `json:"frozen,omitempty"`
	Paged         bool      `json:"paged,omitempty"`
}

type savedLooks struct {
	Last        time.Time `json:"last,omitzero"`
	InARow      int       `json:"in_a_row,omitempty"`
	NearTimeout time.Time `json:"near_timeout,omitzero"`
}

type savedSurplus struct {
	Since     time.Time `json:"since"`
	Least     int64     `json:"least"`
	Polls     int       `json:"polls"`
	Falls     int       `json:"falls"`
	AtLeast   int       `json:"at_least,omitempty"`
	Returned  bool      `json:"returned,omitempty"`
	Confirmed bool      `json:"confirmed,omitempty"`
}

type savedDying struct {
	Quiet         time.Duration `json:"quiet,omitempty"`
	Returning     time.Duration `json:"returning,omitempty"`
	Since         time.Time     `json:"since,omitzero"`
	Counted       int           `json:"counted,omitempty"`
	Looked        int           `json:"looked,omitempty"`
	MostConsumers int64         `json:"most_consumers,omitempty"`
	SinceDeath    time.Duration `json:"since_death,omitempty"`
	LongestLife   time.Duration `json:"longest_life,omitempty"`
	RateBefore    float64       `json:"rate_before,omitempty"`
	Finished      int64         `json:"finished,omitempty"`
	FirstDepth    int64         `json:"first_depth,omitempty"`
	DrainedAt     int           `json:"drained_at,omitempty"`
	WasOftenEmpty bool          `json:"was_often_empty,omitempty"`
	LongLived     bool          `json:"long_lived,omitempty"`
	Habitual      bool          `json:"habitual,omitempty"`
	Paged         bool          `json:"paged,omitempty"`
}

func (ws *waits) save(m *Memory) {
	m.Queued, m.Held = ws.queued.save(m.At), ws.held.save(m.At)
	p := &ws.stall.pause
	m.Pause = savedPause{
		Since: p.since, StartUnknown: p.startUnknown, Paged: p.paged, Length: p.length, Idle: p.idle, Held: p.held, Blocked: p.blocked,
		Unattended: p.unattended, Holding: p.wasHolding, Grip: p.grip, Suspect: p.suspect, Attempts: p.attempts, Turns: p.turns, MostHeld: p.mostHeld,
		LastAttempt: p.lastAttemptAt, BackOff: p.backOff, ConsumerLeft: p.consumerLeft, Overdue: p.overdue, Abandoned: p.abandoned,
		Replaced: p.replaced, FilledAt: p.filledAt, Postponed: p.postponed,
	}
	if p.finished > 0 {
		m.Pause.Finished, m.Pause.FinishedAt = p.finished, p.finishedAt
	}
	m.Dropout, m.Backlog, m.Laggard = ws.dropout, ws.backlog, ws.laggard.clone()
	hs := &ws.holders
	for _, h := range hs.channels {
		m.Holders = append(m.Holders, savedHolder{
			Channel: h.channel, Suspect: h.suspect, Grip: h.grip, Unlimited: h.unlimited, Held: h.held, Settled: h.settled,
			Since: h.since, HeldThen: h.heldThen, FinishedSince: hs.finished - h.finishedThen, Frozen: h.frozen, Paged: h.paged,
			DeliveredThen: h.deliveredThen, Diligence: h.diligence, Missing: h.missing, HoldingSince: h.holdingSince,
		})
	}
	if hs.inARow > 0 || ws.laggard != nil {
		m.Looks = savedLooks{Last: hs.lookedAt, InARow: hs.inARow, NearTimeout: ws.nearTimeout}
	}
	if sp := &ws.surplus; !sp.since.IsZero() {
		m.Surplus = savedSurplus{Since: sp.since, Least: sp.least, Polls: sp.polls, Falls: sp.falls, AtLeast: sp.atLeast, Returned: sp.returned, Confirmed: sp.confirmed}
	}
	if d, k := &ws.dying, &ws.dying.streak; d.returning > 0 || !k.since.IsZero() {
		m.Dying = savedDying{
			Quiet: d.quiet, Returning: d.returning, Since: k.since, Counted: k.counted, Looked: k.looked, MostConsumers: k.mostConsumers,
			SinceDeath: k.sinceDeath, LongestLife: k.longestLife, RateBefore: k.rateBefore, Finished: k.finished, FirstDepth: k.firstDepth,
			DrainedAt: k.drainedAt, Habitual: k.habitual, WasOftenEmpty: k.wasOftenEmpty, Paged: k.paged, LongLived: k.longLived,
		}
	}
}

func (ws *waits) recall(m Memory) {
	ws.queued, ws.held = recallLine(m.Queued, m.At), recallLine(m.Held, m.At)
	p := m.Pause
	ws.stall.pause = pause{
		since: p.Since, startUnknown: p.StartUnknown, paged: p.Paged, length: p.Length, idle: p.Idle, held: p.Held, blocked: p.Blocked,
		unattended: p.Unattended, wasHolding: p.Holding, grip: p.Grip, suspect: p.Suspect, attempts: p.Attempts, turns: p.Turns, mostHeld: p.MostHeld,
		lastAttemptAt: p.LastAttempt, backOff: p.BackOff, consumerLeft: p.ConsumerLeft, overdue: p.Overdue, abandoned: p.Abandoned,
		replaced: p.Replaced, filledAt: p.FilledAt, postponed: p.Postponed, finished: p.Finished, finishedAt: p.FinishedAt,
	}
	ws.dropout, ws.backlog, ws.laggard = m.Dropout, m.Backlog, m.Laggard.clone()
	hs := &ws.holders
	for _, h := range m.Holders {
		hs.channels = append(hs.channels, holder{
			channel: h.Channel, suspect: h.Suspect, grip: h.Grip, unlimited: h.Unlimited, held: h.Held, settled: h.Settled,
			since: h.Since, heldThen: h.HeldThen, finishedThen: -h.FinishedSince, frozen: h.Frozen, paged: h.Paged,
			deliveredThen: h.DeliveredThen, diligence: h.Diligence, missing: h.Missing, holdingSince: h.HoldingSince,
		})
	}
	hs.lookedAt, hs.inARow, ws.nearTimeout = m.Looks.Last, m.Looks.InARow, m.Looks.NearTimeout
	sp, s := &ws.surplus, m.Surplus
	sp.since, sp.least, sp.polls, sp.falls, sp.atLeast, sp.returned, sp.confirmed = s.Since, s.Least, s.Polls, s.Falls, s.AtLeast, s.Returned, s.Confirmed
	d := m.Dying
	ws.dying.quiet, ws.dying.returning = d.Quiet, d.Returning
	ws.dying.streak = streak{
		since: d.Since, counted: d.Counted, looked: d.Looked, mostConsumers: d.MostConsumers, sinceDeath: d.SinceDeath, longestLife: d.LongestLife,
		rateBefore: d.RateBefore, finished: d.Finished, firstDepth: d.FirstDepth, drainedAt: d.DrainedAt, habitual: d.Habitual, wasOftenEmpty: d.WasOftenEmpty, paged: d.Paged,
		longLived: d.LongLived,
	}
}

func (l line) save(at time.Time) (saved stored.Trail) {
	for _, c := range l {
		saved = append(saved, [2]int64{at.Sub(c.at).Milliseconds(), c.count})
	}
	return saved
}

func recallLine(saved stored.Trail, at time.Time) (l line) {
	for _, p := range saved.Trail(at, 0) {
		l = append(l, cohort{p.At, max(1, int64(p.Value))})
	}
	return l
}
