package remedy

import (
	"context"
	"fmt"
	"math/big"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/handled"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// progress says, for each record of a dead-letter topic, whether it has been sent back or dismissed. Package handled has the format.
type progress struct {
	cluster *cluster
	topic   string
	topicID snapshot.TopicID
	logs    []snapshot.Log
	pages   map[pageKey]*handled.Page
	changed map[pageKey]bool
	// gaps holds the offsets that have no record. Its keys have no mark.
	gaps map[pageKey]*big.Int
	// read holds each commit as it was found.
	read map[commitKey]commit
}

// letterPlace is where a dead letter lies.
type letterPlace struct {
	partition int32
	offset    int64
	epoch     int32
}

type pageKey struct {
	mark      handled.Mark
	partition int32
	number    int64
}

type commitKey struct {
	group     string
	partition int32
}

// progressLife replaces the broker's offsets.retention.minutes, 7 days by default, which dead letters often outlive.
const progressLife = 5 * 365 * 24 * time.Hour

func (c *cluster) newProgress(topic string, id snapshot.TopicID, logs []snapshot.Log) *progress {
	return &progress{
		cluster: c, topic: topic, topicID: id, logs: logs,
		pages: map[pageKey]*handled.Page{}, changed: map[pageKey]bool{}, gaps: map[pageKey]*big.Int{}, read: map[commitKey]commit{},
	}
}

func (at letterPlace) page(mark handled.Mark) (key pageKey, bit int) {
	return pageKey{mark, at.partition, at.offset / handled.PageOffsets}, int(at.offset % handled.PageOffsets)
}

// has must be asked of each record of a partition in turn, since it also notes where the log was written anew.
func (p *progress) has(ctx context.Context, mark handled.Mark, at letterPlace) (bool, error) {
	key, bit := at.page(mark)
	if p.pages[key] == nil {
		loaded, err := mark.Load(p.topic, p.topicID, key.number, func(group string) (string, bool, error) {
			return p.metadata(ctx, commitKey{group, at.partition})
		})
		if err != nil {
			return false, fmt.Errorf("cannot tell which records were sent before; that is kept in the groups whose names start with %q: %w", handled.GroupPrefix(p.topic), err)
		}
		loaded.ClearFrom(p.logs[at.partition].Stable - key.number*handled.PageOffsets)
		p.pages[key] = loaded
	}
	found := p.pages[key]
	switch {
	case at.epoch <= found.Epoch:
	case !found.AnyEpoch:
		found.ClearFrom(int64(bit))
	case found.Bits.Bit(bit) == 1:
		found.Epoch = at.epoch
	}
	return found.Bits.Bit(bit) == 1, nil
}

func (p *progress) metadata(ctx context.Context, key commitKey) (_ string, found bool, err error) {
	stored, known := p.read[key]
	if !known {
		if stored, err = p.cluster.readCommit(ctx, key.group, partition{p.topic, key.partition}); err != nil {
			return "", false, err
		}
		p.read[key] = stored
	}
	return stored.metadata, stored.offset != noCommit, nil
}

// noteGap takes offsets that hold no record. Pages that lie wholly among them are never stored, and so are left out.
func (p *progress) noteGap(partition int32, from, until int64) {
	for offset := from; offset < until; offset++ {
		key, bit := letterPlace{partition: partition, offset: offset}.page("")
		if p.gaps[key] == nil {
			p.gaps[key] = new(big.Int)
		}
		if p.gaps[key].SetBit(p.gaps[key], bit, 1); bit == handled.PageOffsets-1 {
			offset = max(offset, until-until%handled.PageOffsets-1)
		}
	}
}

// hasChanged reports whether another run has stored progress since this one read it. keep is called between the requests.
func (p *progress) hasChanged(ctx context.Context, keep func(context.Context) error) (bool, error) {
	for key, before := range p.read {
		now, err := p.cluster.readCommit(ctx, key.group, partition{p.topic, key.partition})
		if err == nil {
			err = keep(ctx)
		}
		if err != nil || now != before {
			return err == nil, err
		}
	}
	return false, nil
}

// set gives a mark to a record that has was asked about, or with 0 takes it away. Only store tells the broker.
func (p *progress) set(mark handled.Mark, at letterPlace, value uint) {
	key, bit := at.page(mark)
	found := p.pages[key]
	found.Bits.SetBit(&found.Bits, bit, value)
	found.Epoch, p.changed[key] = max(found.Epoch, at.epoch), true
}

// store returns once the broker has all changes.
func (p *progress) store(ctx context.Context, held *lease) error {
	for key := range p.changed {
		found := p.pages[key]
		if gaps := p.gaps[pageKey{"", key.partition, key.number}]; gaps != nil {
			found.Bits.Or(&found.Bits, gaps)
		}
		// The offset means nothing. At the log's end it at least shows other monitors no lag.
		stored := commit{offset: p.logs[key.partition].Stable, metadata: found.Format(p.topicID)}
		err := held.whileHeld(ctx, func(ctx context.Context) error {
			return p.cluster.writeCommit(ctx, key.mark.Group(p.topic, key.number), partition{p.topic, key.partition}, stored, progressLife.Milliseconds())
		})
		if err != nil {
			return err
		}
		delete(p.changed, key)
	}
	return nil
}
