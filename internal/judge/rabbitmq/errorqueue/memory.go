package errorqueue

import (
	"maps"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/stored"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Memory is what outlasts a restart of one error queue. Its JSON names are a stored format.
type Memory struct {
	// At and Messages are the last reading. Uncounted is how many of those messages the arrivals did not include yet.
	At        time.Time `json:"at"`
	Messages  int64     `json:"messages,omitempty"`
	Uncounted int64     `json:"uncounted,omitempty"`
	// Arrivals ends at 0.
	Arrivals  stored.Trail `json:"arrivals,omitempty"`
	PerMinute stored.Trail `json:"per_minute,omitempty"`
	Trend     stored.Trail `json:"trend,omitempty"`
	EmptyAt   time.Time    `json:"empty_at,omitzero"`
	GrewAt    time.Time    `json:"grew_at,omitzero"`
	Sample    *savedSample `json:"sample,omitempty"`
	Ledger    *savedLedger `json:"ledger,omitempty"`
}

type savedSample struct {
	Messages    int            `json:"messages"`
	Depth       int64          `json:"depth"`
	HeaderBytes float64        `json:"header_bytes"`
	Deaths      map[string]int `json:"deaths,omitempty"`
	Exceptions  map[string]int `json:"exceptions,omitempty"`
}

// Memory returns a copy of what is worth keeping, or nil if the queue has not been read as an error queue.
func (h *History) Memory() *Memory {
	if h.arrivals == nil {
		return h.recalled // which nothing changes
	}
	a := h.arrivals
	last := a.tallies[len(a.tallies)-1]
	m := &Memory{
		At: last.at, Messages: last.messages, Uncounted: max(0, last.messages+last.settled+a.removed+a.credit.stored-last.total),
		EmptyAt: h.surge.emptyAt, GrewAt: h.surge.grewAt, Ledger: h.ledger.memory(), Trend: stored.OfTrail(snapshot.Trail(h.depthTrend), last.at, 0),
	}
	if h.totals.Rise(RecentWindow) > 0 {
		m.Arrivals, m.PerMinute = stored.OfTrail(h.totals, m.At, h.total), stored.OfTrail(h.perMinute, m.At, 0)
	}
	if s := h.sample; s != nil {
		m.Sample = &savedSample{s.Messages, s.Depth, s.HeaderBytes, maps.Clone(s.Deaths), maps.Clone(s.Exceptions)}
	}
	return m
}

// History is the reverse of History.Memory. Its count of arrivals starts at 0 again.
func (m *Memory) History() *History {
	h := &History{
		recalled: m, perMinute: m.PerMinute.Trail(m.At, 0), depthTrend: trend(m.Trend.Trail(m.At, 0)),
		surge: surge{emptyAt: m.EmptyAt, grewAt: m.GrewAt, messages: m.Messages},
	}
	if s := m.Sample; s != nil {
		h.sample = &Sample{Messages: s.Messages, Depth: s.Depth, HeaderBytes: s.HeaderBytes, Deaths: s.Deaths, Exceptions: s.Exceptions}
	}
	return h
}

// briefGap is the most that a crash and a prompt start leave unseen.
const briefGap = 2 * time.Minute

// arrivedSince returns the least that has arrived by a new exporter's first reading, and whether that is likely to be all.
func (m *Memory) arrivedSince(r Reading, dropsUnseen bool) (came int64, complete bool) {
	stored := r.Depth.Messages + r.Totals.Settled - m.Messages
	if came = max(0, stored, r.Totals.Published); dropsUnseen {
		came = max(came, r.Totals.Published+r.FeederRejects)
	}
	return came, stored >= 0 && r.At.Sub(m.At) <= briefGap
}

// arrivalsUpTo returns the course of the arrivals up to that reading, where it is 0.
//
// Nobody saw when those of the meantime came. So the last minute gets its even share of them. After a long gap it gets
// no more than the last minute before the restart had: a flood goes on, and none begins.
func (m *Memory) arrivalsUpTo(now time.Time, came int64) snapshot.Trail {
	course := m.Arrivals.Trail(m.At, -came)
	if len(course) == 0 {
		course = snapshot.Trail{{At: m.At, Value: float64(-came)}}
	}
	if away := now.Sub(m.At); away > briefGap {
		lastMinute := min(course.Rise(time.Minute), float64(came)/away.Minutes())
		course = append(course, snapshot.Point{At: now.Add(-time.Minute), Value: -lastMinute})
	}
	return course
}

// DisksMemory holds each node's recent distance from its disk limit, in bytes. It is a stored format.
type DisksMemory struct {
	At       time.Time               `json:"at"`
	Headroom map[string]stored.Trail `json:"headroom"`
}

// Memory returns a copy of the trends.
func (d *Disks) Memory(at time.Time) DisksMemory {
	if len(d.headroom) == 0 {
		return DisksMemory{}
	}
	m := DisksMemory{At: at, Headroom: map[string]stored.Trail{}}
	for node, t := range d.headroom {
		m.Headroom[node] = stored.OfTrail(snapshot.Trail(t), at, 0)
	}
	return m
}

// Disks is the reverse of Disks.Memory.
func (m DisksMemory) Disks() Disks {
	d := Disks{headroom: map[string]trend{}}
	for node, t := range m.Headroom {
		if len(t) > 0 {
			d.headroom[node] = trend(t.Trail(m.At, 0))
		}
	}
	return d
}
