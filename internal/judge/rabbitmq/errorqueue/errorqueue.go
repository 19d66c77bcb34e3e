// Package errorqueue judges a RabbitMQ error queue: what bounds it, how many dead letters arrive, what they weigh,
// and whether they fill the disk. It does no I/O, and takes the time from its readings.
package errorqueue

import (
	"cmp"
	"math"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Reading is what one poll knows about an error queue.
type Reading struct {
	At time.Time
	*snapshot.Queue
	Broker snapshot.Version
	Limits topology.Limits
	Role   topology.Role
	// StallAfter shortens the time that makes a trend, if it is below its default.
	StallAfter time.Duration
	// Totals are the queue's counters since the exporter started, without what Rotation leaves out.
	Totals snapshot.Counters
	// ConsumerRejects is set if the error queue's own consumer has rejected a message in the last minute.
	ConsumerRejects bool
	// FeederRejects counts the rejects, since the last poll, in the queues whose dead letters are sure to come here.
	// FeederRejectsEver is about how many they have had since the broker's counters began.
	FeederRejects, FeederRejectsEver int64
	// Taken counts the messages that clients have settled or rejected since the last poll.
	Taken int64
	// DeclaredAt is set for a new queue. Everything that such a queue holds has arrived since.
	DeclaredAt time.Time
}

// Verdict is the judgement of one error queue.
type Verdict struct {
	// Bound is empty while the limits are unknown.
	Bound Bound
	// Full is set if the queue cannot take one more message without dropping or refusing one.
	Full bool
	// Arrivals is nil while the depth is unknown.
	Arrivals *Arrivals
	// Owed is nil then too, and for a stream, which keeps what has been handled.
	Owed   *Owed
	Depths snapshot.Trail
	// Growth is the trend of the depth over the last minutes, in messages a second.
	Growth float64
	// DiskFullIn is nil unless the queue is bringing its node's disk to the limit.
	DiskFullIn *time.Duration

	Sample        *Sample
	SampleFailure *snapshot.Problem

	queue          *snapshot.Queue
	headersCounted bool
	surging        bool
}

// RecentWindow is the time that Arrivals.Recent covers.
const RecentWindow = 15 * time.Minute

// Arrivals counts what has reached an error queue.
type Arrivals struct {
	Total, LastMinute, Recent int64
	// LowerBound is set while some may go unseen.
	LowerBound bool
	// Fresh counts those that this poll showed. Complete is false while more may have come, or may show late.
	Fresh    int64
	Complete bool
	// Meanwhile counts, at a new exporter's first poll, those since the last one of its predecessor. No other figure but LastMinute and Recent has them.
	Meanwhile int64
	// PerMinute is the recent course of LastMinute.
	PerMinute snapshot.Trail
}

// History is what is remembered of one error queue. The zero value has seen no reading.
type History struct {
	// arrivals is nil while the queue has another role.
	arrivals *arrivals
	total    int64
	counted  bool // whether arrivals has ever been started

	totals, perMinute, depths snapshot.Trail
	depthTrend                trend
	surge                     surge
	ledger                    ledger
	sample                    *Sample
	sampleFailure             *snapshot.Problem
	// listedAt is when the queue was first listed with no depth, and rejectsSince its feeders' rejects from then until it had one.
	listedAt     time.Time
	rejectsSince int64
	// recalled is an earlier exporter's memory, until the first reading.
	recalled *Memory
}

// Judge takes a reading and returns the verdict.
func (h *History) Judge(r Reading, disks *Disks) *Verdict {
	v := &Verdict{queue: r.Queue, headersCounted: countsHeaders(r.Type, r.Broker)}
	if r.Policy != nil {
		v.Bound = r.bound()
	}
	if r.Depth == nil {
		if !h.counted {
			h.listedAt, h.rejectsSince = cmp.Or(h.listedAt, r.At), h.rejectsSince+r.FeederRejects
		}
		return v
	}
	v.Full = v.Bound != "" && v.Bound != NotEnforced && r.atLimit()
	// A stream drops whole segments, at a size that the API does not show.
	dropsUnseen := v.Full || r.mayExpireUnseen() || r.Type == snapshot.Stream && r.Limits.Capped() || r.ConsumerRejects
	if v.Arrivals = h.countArrivals(r, dropsUnseen); r.Type != snapshot.Stream {
		h.ledger.observe(r, v.Arrivals.Fresh)
		v.Owed = h.ledger.verdict()
	}

	messages := float64(r.Depth.Messages)
	shortest := min(shortestTrend, 2*r.StallAfter)
	h.depths, h.depthTrend = h.depths.With(r.At, messages), h.depthTrend.with(r.At, messages, shortest)
	if r.Depth.Messages == 0 {
		h.sample, h.sampleFailure = nil, nil
	}
	v.Depths, v.Growth, v.Sample, v.SampleFailure = h.depths, h.depthTrend.perSecond(shortest), h.sample, h.sampleFailure
	h.surge.observe(r.At, r.Depth.Messages)
	v.surging = !h.surge.emptyAt.IsZero()
	v.DiskFullIn = disks.fullIn(v)
	return v
}

func (h *History) countArrivals(r Reading, dropsUnseen bool) *Arrivals {
	if r.Type == snapshot.Stream {
		r.Totals.Settled = 0 // reading a stream removes nothing
	}
	before, recalled, followsOn := h.total, h.recalled, true
	var meanwhile int64
	switch {
	case h.arrivals != nil:
	case recalled != nil:
		meanwhile, followsOn = recalled.arrivedSince(r, dropsUnseen)
		h.totals, h.arrivals, h.recalled = recalled.arrivalsUpTo(r.At, meanwhile), newArrivals(r.At, *r.Depth, r.Totals, 0), nil
		h.ledger, r.FeederRejects = recalled.Ledger.ledger(r.At, r.Depth.Messages+r.Totals.Settled-recalled.Uncounted), 0
	case !r.DeclaredAt.IsZero() && !h.counted:
		h.arrivals = newArrivals(r.DeclaredAt, snapshot.Depth{}, snapshot.Counters{}, 0)
		h.totals = h.totals.Extend(r.DeclaredAt, 0, RecentWindow)
	default:
		h.arrivals, h.ledger, followsOn = newArrivals(r.At, *r.Depth, r.Totals, h.total), newLedger(r.At, r.Depth.Messages), false
		if c := r.Counters; c != nil {
			h.arrivals.unreportedBacklog = max(0, r.Depth.Messages+c.Settled-c.Published-r.FeederRejectsEver)
		}
		if !h.counted && !h.listedAt.IsZero() && r.At.Sub(h.listedAt) <= briefGap {
			// The first depth hides what has come since the queue was listed, as a purge would. The feeders have seen it.
			h.arrivals.purgedAt, h.totals, r.FeederRejects = r.At, h.totals.Extend(h.listedAt, 0, RecentWindow), r.FeederRejects+h.rejectsSince
		}
	}
	h.total, h.counted = h.arrivals.observe(evidence{
		at: r.At, messages: r.Depth.Messages, counters: r.Totals, feederRejects: r.FeederRejects,
		dropsUnseen: dropsUnseen, replicated: r.Type != snapshot.Classic,
	}), true
	if recalled != nil {
		h.arrivals.credit.stored += recalled.Uncounted
	}
	h.totals = h.totals.Extend(r.At, float64(h.total), RecentWindow)
	lastMinute := math.Round(h.totals.Rise(time.Minute))
	h.perMinute = h.perMinute.With(r.At, lastMinute)
	return &Arrivals{
		Total: h.total, LastMinute: int64(lastMinute), Recent: int64(math.Ceil(h.totals.Rise(RecentWindow))),
		LowerBound: dropsUnseen || r.Counters == nil, PerMinute: h.perMinute,
		Fresh: h.total - before, Meanwhile: meanwhile, Complete: followsOn && !dropsUnseen && r.Counters != nil && h.arrivals.isPrompt(),
	}
}

// Suspend notes that the queue has another role for now. What it gets meanwhile is not counted.
func (h *History) Suspend() { h.arrivals, h.recalled = nil, nil }

// Deleted notes that the queue is gone. One declared in its place starts empty, and carries on its count.
func (h *History) Deleted() {
	if h.arrivals != nil {
		h.arrivals.emptied()
	}
	*h = History{arrivals: h.arrivals, total: h.total, counted: h.counted, totals: h.totals}
}
