package errorqueue

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// courseStep spaces the readings of a trend, so that a trail holds a quarter of an hour.
	courseStep = 30 * time.Second
	minCourse  = 10 * time.Minute
	// minDiskShare is how much of a disk's fall a queue must explain. It is small because unsampled headers can hide most of the weight.
	minDiskShare = 0.01
	// minBytesAtLimit is how much a queue must hold to be named once the disk is at its limit.
	minBytesAtLimit = 10e6
)

// course is the slow history of a figure.
type course snapshot.Trail

func (c course) with(at time.Time, value float64) course {
	if len(c) > 0 && at.Sub(c[len(c)-1].At) < courseStep {
		return c
	}
	return course(snapshot.Trail(c).With(at, value))
}

// perSecond is the trend, or 0 if the course is short or its halves disagree: one jump is no trend.
func (c course) perSecond() float64 {
	if len(c) == 0 {
		return 0
	}
	first, middle, last := c[0], c[len(c)/2], c[len(c)-1]
	if last.At.Sub(first.At) < minCourse || (middle.Value-first.Value)*(last.Value-middle.Value) <= 0 {
		return 0
	}
	return (last.Value - first.Value) / last.At.Sub(first.At).Seconds()
}

// observeDisks follows how far each node's disk is from its limit.
func (t *Tracker) observeDisks(nodes []snapshot.Node) {
	headroom := make(map[string]course, len(nodes))
	for _, n := range nodes {
		headroom[n.Name] = t.headroom[n.Name].with(t.now, float64(n.DiskFree-n.DiskFreeLimit))
	}
	t.headroom, t.nodes = headroom, nodes
}

// diskFullIn is when an error queue brings its node's disk to the limit: 0 if it is there, and nil if it does not.
func (t *Tracker) diskFullIn(v *Verdict) *time.Duration {
	weight, _ := v.Weight()
	// At the limit the broker blocks publishers, so there is no trend to go by.
	atLimit := func(n snapshot.Node) bool { return n.Name == v.Node && n.DiskFree <= n.DiskFreeLimit }
	if weight.TotalBytes > minBytesAtLimit && slices.ContainsFunc(t.nodes, atLimit) {
		return new(time.Duration(0))
	}
	disk := t.headroom[v.Node]
	fall := -disk.perSecond()
	if weight.TotalBytes == 0 || fall <= 0 || v.Error.Growth*weight.TotalBytes/float64(v.Depth.Messages) < minDiskShare*fall {
		return nil
	}
	const year = 365 * 24 * 3600 // keeps the duration in range
	return new(time.Duration(min(max(0, disk[len(disk)-1].Value)/fall, year)) * time.Second)
}
