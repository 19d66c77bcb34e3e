package deadletter

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// leastFailures is how many records must fail in a row. One or two in a quiet topic are routine.
	leastFailures = 5
	// A consumer starts to count as failing at failingShare, and stops below recoveredShare.
	failingShare   = 0.9
	recoveredShare = 0.7
	// quietPeriods, times FailingAfter, is the time without a dead letter after which one good record ends the failing.
	quietPeriods = 8

	maxFlows          = 100
	forgetFlowAfter   = 24 * time.Hour
	markerSampleLimit = 100
)

// Failing is a consumer that dead-letters all that it reads from a topic.
type Failing struct {
	Source string // several, joined by commas, if the dead letters do not say which of them each is from
	Group  string // empty if it cannot be told
	Since  time.Time
	// Letters is how many records have failed since then.
	Letters int64
}

type flowKey struct{ source, group string }

func (t *Tally) keyOf(origin framework.Origin, snap *snapshot.Kafka) flowKey {
	if !snap.HasGroup(origin.Group) {
		origin.Group = ""
	}
	return flowKey{origin.Topic, origin.Group}
}

func (k flowKey) sources() []string { return strings.Split(k.source, ",") }

// slot numbers a partition among those of all of a flow's sources.
func slot(source int, partition int32) int32 { return int32(source)<<20 | partition }

// flow follows the dead letters of one group and source, beside what the group reads.
//
// A reading is taken whenever the group's commits have moved, so a consumer that commits seldom is judged on whole
// batches. The flow is judged on its latest readings that hold leastFailures dead letters, the first of them FailingAfter ago.
// Say a group reads one record a minute and fails on each from 10:00. At 10:04 it has read 5 and failed on 5, and is failing.
// If the record of 10:02 had passed, that would be 5 in 6 at 10:05, and it would not be.
type flow struct {
	counts   flowCounts
	readings []flowReading
	letterAt time.Time
	// uncommittedSince is when the first dead letter after the last reading arrived.
	uncommittedSince time.Time
	positions        map[int32]int64 // by slot: the commit, or the log's end if the group is unknown
	failed           map[int32]failedRecord

	// recordShare is the share of the source's offsets that are records and not transaction markers, as last sampled.
	recordShare float64
	sampledAt   time.Time
	lastRead    snapshot.Fetch

	failing      bool
	failingStart flowReading
	// gone is true from the deletion of the group or the source until the next dead letter.
	gone bool
}

type flowCounts struct {
	letters int64
	read    int64 // offsets that the positions have passed
	// spanned counts the offsets from the lowest origin of a run of dead letters to the highest. It shows the
	// good records between them even if the positions are those of the log and not of the group.
	spanned int64
	// resent counts the offsets that hold a copy of an earlier dead letter. They are neither failures nor successes.
	resent int64
}

func newFlow() *flow {
	return &flow{positions: map[int32]int64{}, failed: map[int32]failedRecord{}, recordShare: 1}
}

type flowReading struct {
	flowCounts
	at time.Time
}

type failedRecord struct {
	offset int64
	at     time.Time
}

// flowFor returns the flow of an origin, or nil.
func (t *Tally) flowFor(dead *deadTopic, origin framework.Origin, snap *snapshot.Kafka) *flow {
	if origin.Topic == "" {
		if origin = t.headerlessOrigin(dead, snap); origin.Topic == "" {
			return nil
		}
	}
	key := t.keyOf(origin, snap)
	f := dead.flows[key]
	// Nothing says how much the group read while the exporter was away, so a flow cannot begin with those letters.
	if f == nil && len(dead.flows) < maxFlows && !t.resuming {
		f = newFlow()
		f.readings = []flowReading{{at: snap.At}}
		if t.previous != nil {
			f.followPositions(key, t.previous)
		}
		dead.flows[key] = f
		for _, source := range key.sources() {
			dead.addSource(source)
		}
	}
	return f
}

func (t *Tally) addToFlow(dead *deadTopic, origin framework.Origin, lap lap, snap *snapshot.Kafka) {
	f := t.flowFor(dead, origin, snap)
	if dead.lastFlow = f; f == nil {
		return
	}
	spanned := int64(1)
	if origin.HasOffset {
		if last, found := f.failed[origin.Partition]; found && snap.At.Sub(last.at) < t.settings.FailingAfter {
			spanned = max(0, origin.Offset-last.offset) // letters that were spread over partitions come in any order
		}
		if spanned > 0 && int(origin.Partition) < len(snap.Topic(origin.Topic).Logs) {
			f.failed[origin.Partition] = failedRecord{origin.Offset, snap.At}
		}
	}
	if f.counts.spanned += spanned; lap == resent {
		f.counts.resent++
	} else {
		f.addLetters(1, snap.At)
	}
}

func (f *flow) addLetters(letters int64, at time.Time) {
	if f.counts.letters == f.lastReading().letters {
		f.uncommittedSince = at
	}
	f.counts.letters, f.letterAt, f.gone = f.counts.letters+letters, at, false
}

func (f *flow) lastReading() flowReading { return f.readings[len(f.readings)-1] }

// addEstimateToFlow gives dead letters that were not read to the flow of the one that was read just before them, if any was.
func (t *Tally) addEstimateToFlow(dead *deadTopic, letters int64, followsLetter bool, snap *snapshot.Kafka) {
	if letters == 0 {
		return
	}
	f := dead.lastFlow
	if !followsLetter && len(dead.flows) != 1 || f == nil {
		f = t.flowFor(dead, framework.Origin{}, snap)
	}
	if f != nil {
		f.addLetters(letters, snap.At)
		clear(f.failed)
	}
}

// judgeFlows holds a consumer to be failing until records pass. A lull proves nothing, so after a day of that,
// or once its group or source is gone, it is no longer reported, but unproven is set.
func (t *Tally) judgeFlows(dead *deadTopic, snap *snapshot.Kafka) (out []Failing, unproven bool) {
	for key, f := range dead.flows {
		if moved := f.followPositions(key, snap); moved > 0 {
			f.counts.read += moved
			f.addReading(snap.At, t.settings.FailingAfter)
		}
		f.judge(key, snap, t.settings.FailingAfter)
		quiet := snap.At.Sub(f.letterAt)
		f.gone = f.gone || t.isDeleted(key, snap)
		switch {
		case !f.gone && quiet <= forgetFlowAfter:
			if f.failing {
				out = append(out, Failing{Source: key.source, Group: key.group, Since: f.failingStart.at, Letters: f.counts.letters - f.failingStart.letters})
			}
		case f.failing && quiet <= 2*forgetFlowAfter:
			unproven = true
		default:
			delete(dead.flows, key)
		}
	}
	slices.SortFunc(out, func(a, b Failing) int {
		return cmp.Or(strings.Compare(a.Source, b.Source), strings.Compare(a.Group, b.Group))
	})
	return out, unproven
}

// isDeleted takes two polls for a group, which one list may lack while it changes its coordinator.
func (t *Tally) isDeleted(key flowKey, snap *snapshot.Kafka) bool {
	lacksGroup := func(s *snapshot.Kafka) bool {
		return s != nil && s.AllGroups && key.group != "" && !s.HasGroup(key.group)
	}
	return snap.AllTopics && snap.Topic(key.sources()[0]) == nil || lacksGroup(snap) && lacksGroup(t.previous)
}

func (f *flow) judge(key flowKey, snap *snapshot.Kafka, failingAfter time.Duration) {
	share, start := f.failedShare(snap.At, failingAfter)
	if uncommitted := f.uncommittedShare(key, snap, failingAfter); uncommitted > share {
		share, start = uncommitted, flowReading{f.lastReading().flowCounts, f.uncommittedSince}
	}
	last := f.lastReading()
	switch hasPassed := share < 1 && last.at.Sub(f.letterAt) >= failingAfter; {
	case hasPassed && snap.At.Sub(f.letterAt) >= quietPeriods*failingAfter:
		f.failing, f.readings = false, []flowReading{last} // the next page takes leastFailures anew
	case !f.failing:
		f.failing, f.failingStart = share >= failingShare, start
	case f.counts.letters-last.letters < leastFailures: // otherwise it has committed nothing since it failed
		f.failing = share >= recoveredShare
	}
}

// followPositions takes the positions of a snapshot, and returns by how many offsets they have advanced.
func (f *flow) followPositions(key flowKey, snap *snapshot.Kafka) (moved int64) {
	for i, source := range key.sources() {
		moved += f.followSource(i, flowKey{source, key.group}, snap)
	}
	return moved
}

func (f *flow) followSource(index int, key flowKey, snap *snapshot.Kafka) (moved int64) {
	move := func(partition int32, offset int64) {
		if before, known := f.positions[slot(index, partition)]; known && offset > before {
			moved += offset - before
			f.lastRead = snapshot.Fetch{Topic: key.source, Partition: partition, From: max(before, offset-markerSampleLimit), Until: offset}
		}
		f.positions[slot(index, partition)] = offset
	}
	if key.group == "" {
		if source := snap.Topic(key.source); source != nil {
			for i, log := range source.Logs {
				if log.Read {
					move(int32(i), log.Stable)
				}
			}
		}
		return moved
	}
	read := snap.GroupTopic(key.group, key.source)
	if read == nil {
		return 0
	}
	for _, p := range read.Positions {
		if log := read.Logs[p.Partition]; p.Committed {
			move(p.Partition, p.Commit)
		} else if _, known := f.positions[slot(index, p.Partition)]; !known && !p.Unread && log.Read {
			move(p.Partition, log.Start)
		}
	}
	return moved
}

func (f *flow) addReading(at time.Time, failingAfter time.Duration) {
	// While nothing fails, only the two ends of that stretch matter.
	if n := len(f.readings); n >= 2 && f.readings[n-2].letters == f.counts.letters {
		f.readings = f.readings[:n-1]
	}
	f.readings = append(f.readings, flowReading{f.counts, at})
	if first, found := f.window(at, failingAfter); found {
		f.readings = f.readings[first:]
	}
}

// window returns the index of the latest reading after which enough records have failed, and long enough ago.
func (f *flow) window(now time.Time, failingAfter time.Duration) (first int, found bool) {
	last := f.lastReading()
	for i := len(f.readings) - 2; i >= 0; i-- {
		if last.letters-f.readings[i].letters >= leastFailures && now.Sub(f.readings[i+1].at) >= failingAfter {
			return i, true
		}
	}
	return 0, false
}

// failedShare returns the share of the window's records that failed, and where the window starts. It is 0 without a window.
func (f *flow) failedShare(now time.Time, failingAfter time.Duration) (share float64, start flowReading) {
	first, found := f.window(now, failingAfter)
	if !found {
		return 0, flowReading{}
	}
	from, to := f.readings[first], f.lastReading()
	offsets := max(to.read-from.read, to.spanned-from.spanned) - (to.resent - from.resent)
	return float64(to.letters-from.letters) / (float64(offsets) * f.recordShare), flowReading{from.flowCounts, f.readings[first+1].at}
}

// uncommittedShare compares the dead letters since the group's last commit with the records beyond that commit.
// A consumer that commits only after a success, as with Spring's manual acknowledgement, never commits while all records fail.
func (f *flow) uncommittedShare(key flowKey, snap *snapshot.Kafka, failingAfter time.Duration) float64 {
	letters := f.counts.letters - f.lastReading().letters
	if letters < leastFailures || snap.At.Sub(f.uncommittedSince) < failingAfter {
		return 0
	}
	var waiting int64
	for index, name := range key.sources() {
		source := snap.Topic(name)
		if source == nil {
			return 0
		}
		for i, log := range source.Logs {
			position, known := f.positions[slot(index, int32(i))]
			if !known || !log.Read {
				return 0
			}
			waiting += max(0, log.Stable-position)
		}
	}
	// Far more letters than waiting records are those of earlier records, which come late through retry topics.
	return float64(min(letters, waiting)) / float64(max(letters, waiting))
}

// markerSamples reads a few offsets of each source of which a quarter or more fails. If its producer
// commits a transaction for each record, every second offset is a marker, and "all" looks like half.
func (t *Tally) markerSamples(dead *deadTopic, snap *snapshot.Kafka) []sample {
	var samples []sample
	for _, f := range dead.flows {
		share, _ := f.failedShare(snap.At, t.settings.FailingAfter/2)
		if f.failing || share*f.recordShare < 0.25 || share*f.recordShare >= failingShare || snap.At.Sub(f.sampledAt) < t.settings.FailingAfter {
			continue
		}
		fetch := f.lastRead
		samples = append(samples, sample{fetch, func(answer snapshot.Fetched) {
			if len(answer.Records) > 0 {
				f.recordShare = float64(len(answer.Records)) / float64(answer.Next-fetch.From)
			}
			if answer.Next > fetch.From || answer.Problem != nil {
				f.sampledAt = snap.At
			}
		}})
	}
	return samples
}
