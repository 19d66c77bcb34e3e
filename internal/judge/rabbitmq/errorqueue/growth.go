package errorqueue

import (
	"maps"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// shortestTrend is how long a figure must be watched to have one. It has stepsInATrend readings by then.
	shortestTrend = 10 * time.Minute
	stepsInATrend = 20
	// minDiskShare is how much of a disk's fall a queue must explain. It is small because unsampled headers can hide most of the weight.
	minDiskShare = 0.01
	// minBytesAtLimit is how much a queue must hold to be named once the disk is at its limit.
	minBytesAtLimit = 10e6
)

// trend is the slow history of a figure.
type trend snapshot.Trail

func (t trend) with(at time.Time, value float64, shortest time.Duration) trend {
	if len(t) > 0 && at.Sub(t[len(t)-1].At) < shortest/stepsInATrend {
		return t
	}
	if len(t) > 0 && at.Sub(t[len(t)-1].At) > 3*shortestTrend {
		t = nil // it says nothing about the present
	}
	return trend(snapshot.Trail(t).With(at, value))
}

// perSecond is the slope, or 0 if the history is short or its halves disagree: one jump is no trend.
func (t trend) perSecond(shortest time.Duration) float64 {
	if len(t) == 0 {
		return 0
	}
	first, middle, last := t[0], t[len(t)/2], t[len(t)-1]
	if last.At.Sub(first.At) < shortest || (middle.Value-first.Value)*(last.Value-middle.Value) <= 0 {
		return 0
	}
	return (last.Value - first.Value) / last.At.Sub(first.At).Seconds()
}

// Disks follows how far each node's disk is from its limit. The zero value has seen no node.
type Disks struct {
	headroom map[string]trend
	// latest holds the nodes of the last poll.
	latest []snapshot.Node
}

// Observe takes a poll's nodes. A node that was not read keeps its trend for half an hour.
func (d *Disks) Observe(at time.Time, nodes []snapshot.Node) {
	if d.headroom == nil {
		d.headroom = map[string]trend{}
	}
	maps.DeleteFunc(d.headroom, func(_ string, t trend) bool { return at.Sub(t[len(t)-1].At) > 3*shortestTrend })
	for _, n := range nodes {
		d.headroom[n.Name] = d.headroom[n.Name].with(at, float64(n.DiskFree-n.DiskFreeLimit), shortestTrend)
	}
	d.latest = nodes
}

// fullIn is when an error queue brings its node's disk to the limit: 0 if it is there, and nil if it does not or the disk was not read.
func (d *Disks) fullIn(v *Verdict) *time.Duration {
	i := slices.IndexFunc(d.latest, func(n snapshot.Node) bool { return n.Name == v.queue.Node })
	weight, _ := v.Weight()
	if i < 0 || weight.TotalBytes == 0 {
		return nil
	}
	// At the limit the broker blocks publishers, so there is no trend to go by.
	if node := d.latest[i]; weight.TotalBytes > minBytesAtLimit && node.DiskFree <= node.DiskFreeLimit {
		return new(time.Duration(0))
	}
	disk := d.headroom[v.queue.Node]
	fall, queueGrowth := -disk.perSecond(shortestTrend), v.Growth*weight.TotalBytes/float64(v.queue.Depth.Messages)
	if fall <= 0 || queueGrowth < minDiskShare*fall {
		return nil
	}
	const year = 365 * 24 * 3600 // keeps the duration in range
	return new(time.Duration(min(max(0, disk[len(disk)-1].Value)/fall, year)) * time.Second)
}
