// Package search feeds a partition's records to package culprit: for a person who waits, or in the exporter's background.
package search

import (
	"context"

	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/record/payload"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// MaxBytes ends the search of one partition, if culprit.MaxWaiting records have not. It counts decompressed bytes.
const MaxBytes = 1 << 30

// FirstLook is how many waiting records every partition gets compared, however many partitions there are.
const FirstLook = 1000

// Markers, aborts and compaction leave gaps. If the offsets before the commit hold fewer than enoughEarlier records,
// the search starts again widenBy times further back, up to maxLookBack offsets.
const (
	enoughEarlier = culprit.MaxEarlier * 2 / 5
	widenBy       = 16
	maxLookBack   = culprit.MaxEarlier * widenBy * widenBy
)

// ScanOnce reads what one fetch brings. (*kafka.Reader).ScanOnce is one.
type ScanOnce func(context.Context, snapshot.Fetch, func(snapshot.Scanned) bool) snapshot.ScanEnd

// Partition is the search of one partition. It advances one fetch at a time, from before the commit to the log's end.
type Partition struct {
	*culprit.Search
	// Watch, if it is set, sees every record that is read. What it keeps holds the record's whole batch in memory.
	Watch func(snapshot.Scanned)
	// Named, if it is set, is an offset whose evidence is wanted however low it ranks.
	Named *int64

	at       culprit.Position
	schemas  payload.Schemas
	lookBack int64
	// mayWiden is true until the first waiting record, unless the earlier records are too large to want more.
	mayWiden  bool
	next      int64
	bytes     int
	compacted bool
}

// NewPartition starts a search. schemas may be nil.
func NewPartition(at culprit.Position, schemas payload.Schemas) *Partition {
	p := &Partition{at: at, schemas: schemas}
	p.startFrom(culprit.MaxEarlier)
	return p
}

func (p *Partition) startFrom(lookBack int64) {
	p.Search = culprit.NewSearch(p.at.Topic, p.at.Partition, p.schemas)
	p.lookBack, p.next, p.mayWiden = lookBack, p.at.Offset-lookBack, lookBack < maxLookBack
}

// Progress says how far the search has come.
func (p *Partition) Progress() culprit.Progress {
	earlier, waiting := p.Compared()
	return culprit.Progress{Earlier: earlier, Waiting: waiting, Next: max(p.next, p.at.Offset)}
}

// AtLimit reports whether the search has compared as much as it ever will.
func (p *Partition) AtLimit() bool {
	return p.Progress().Waiting >= culprit.MaxWaiting || p.bytes >= MaxBytes
}

// Done reports whether nothing is left to compare in the log as it is now.
func (p *Partition) Done(log snapshot.Log) bool {
	return max(p.next, log.Start) >= log.Stable || p.at.Offset > log.Stable || p.AtLimit()
}

// Step makes one fetch, and returns what it cost. After a problem it may be called again.
func (p *Partition) Step(ctx context.Context, scan ScanOnce, log snapshot.Log) snapshot.ScanEnd {
	from, widen := max(p.next, log.Start), false
	if p.Named != nil {
		p.Name(*p.Named)
	}
	fetch := snapshot.Fetch{Topic: p.at.Topic, Partition: p.at.Partition, From: from, Until: log.Stable, AskCompacted: !p.compacted}
	end := scan(ctx, fetch, func(record snapshot.Scanned) bool {
		if record.LastOffset < p.at.Offset {
			p.Learn(record)
			p.mayWiden = p.mayWiden && p.HasRoomToLearn()
		} else if widen = p.wantsMoreEarlier(log); !widen {
			record.Offset, p.mayWiden = max(record.Offset, p.at.Offset), false // a damaged batch may begin before the commit
			p.Examine(record)
		}
		if p.Watch != nil && !widen {
			p.Watch(record)
		}
		return !widen && !p.AtLimit() && ctx.Err() == nil
	})
	p.next, p.bytes = end.Next, p.bytes+end.Bytes
	if widen {
		p.startFrom(p.lookBack * widenBy)
	} else if end.Next > from && end.Bytes > 0 {
		// Large records: pass over those that would be pushed out of the norm anyway.
		affordable := max(1, (end.Next-from)*culprit.MaxEarlierBytes/int64(end.Bytes))
		if p.at.Offset-affordable > p.next {
			p.next, p.mayWiden = p.at.Offset-affordable, false
		}
	}
	if p.compacted = p.compacted || end.Compacted; p.compacted {
		p.SetCompacted()
	}
	return end
}

func (p *Partition) wantsMoreEarlier(log snapshot.Log) bool {
	return p.mayWiden && p.Progress().Earlier < enoughEarlier && p.at.Offset-p.lookBack > log.Start
}
