package remedy

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/read/kafka"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// progress says, for each record of a dead-letter topic, whether it has been sent back.
//
// It is one bit a record, kept in the metadata of commits, so it needs no topic of its own and goes when the topic goes.
// Event Hubs allows 1,024 bytes of that, so a partition is cut into pages of 4,096 offsets. Page 2 of any partition
// of orders.DLT is that partition's commit in the group poisonwatch-replay.orders.DLT.v2.2. Its metadata is
//
//	v2 TOPIC_ID EPOCH BITS
//
// with the ID in hexadecimal, and BITS a number in base 62 whose lowest bit stands for the page's first offset.
// EPOCH is the newest leader epoch among the sent records. A log that loses its tail gives those offsets to new records,
// and writes them in a newer epoch, so the bits do not count for them.
//
// 9416251 wrote "v1 TOPIC_ID BITS" for 16,384 offsets, in poisonwatch-replay.orders.DLT.2. A page with no commit starts from that.
// Later releases must go on reading both formats, or they would send everything again.
type progress struct {
	cluster *cluster
	topic   string
	topicID snapshot.TopicID
	logs    []snapshot.Log
	pages   map[pageKey]*page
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
	partition int32
	number    int64
}

type commitKey struct {
	group     string
	partition int32
}

type page struct {
	bits  big.Int
	epoch int32
	// anyEpoch is set for bits of the first format, whose epoch is learned from the records that they stand for.
	anyEpoch bool
}

const (
	pageOffsets   = 4096
	v1PageOffsets = 16_384
	pageBase      = 62
	// maxPageBytes has room for the 688 digits of a full page, and the fields before them.
	maxPageBytes = 740
	// progressLife replaces the broker's offsets.retention.minutes, 7 days by default, which dead letters often outlive.
	progressLife = 5 * 365 * 24 * time.Hour
)

func groupPrefix(topic string) string { return kafka.ReplayGroupPrefix + topic + "." }

func (c *cluster) newProgress(topic string, id snapshot.TopicID, logs []snapshot.Log) *progress {
	return &progress{cluster: c, topic: topic, topicID: id, logs: logs, pages: map[pageKey]*page{}, read: map[commitKey]commit{}}
}

func (p *progress) group(of pageKey) string {
	return fmt.Sprint(groupPrefix(p.topic), "v2.", of.number)
}

func (at letterPlace) page() (key pageKey, bit int) {
	return pageKey{at.partition, at.offset / pageOffsets}, int(at.offset % pageOffsets)
}

// isSent must be asked of each record of a partition in turn, since it also notes where the log was written anew.
func (p *progress) isSent(ctx context.Context, at letterPlace) (bool, error) {
	key, bit := at.page()
	if p.pages[key] == nil {
		loaded, err := p.load(ctx, key)
		if err != nil {
			return false, fmt.Errorf("cannot tell which records were sent before; that is kept in the groups whose names start with %q: %w", groupPrefix(p.topic), err)
		}
		loaded.clearFrom(p.logs[at.partition].Stable - key.number*pageOffsets)
		p.pages[key] = loaded
	}
	found := p.pages[key]
	switch {
	case at.epoch <= found.epoch:
	case !found.anyEpoch:
		found.clearFrom(int64(bit))
	case found.bits.Bit(bit) == 1:
		found.epoch = at.epoch
	}
	return found.bits.Bit(bit) == 1, nil
}

func (p *page) clearFrom(bit int64) {
	if bit < int64(p.bits.BitLen()) {
		p.bits.Mod(&p.bits, new(big.Int).Lsh(big.NewInt(1), uint(bit)))
	}
}

func (p *progress) load(ctx context.Context, key pageKey) (*page, error) {
	if found, err := p.readPage(ctx, commitKey{p.group(key), key.partition}); found != nil || err != nil {
		return found, err
	}
	first := key.number * pageOffsets
	found, err := p.readPage(ctx, commitKey{fmt.Sprint(groupPrefix(p.topic), first/v1PageOffsets), key.partition})
	if found == nil {
		return &page{epoch: math.MinInt32}, err
	}
	found.bits.Rsh(&found.bits, uint(first%v1PageOffsets))
	found.clearFrom(pageOffsets)
	return found, nil
}

// readPage returns nil if there is none for this topic.
func (p *progress) readPage(ctx context.Context, key commitKey) (_ *page, err error) {
	stored, known := p.read[key]
	if !known {
		if stored, err = p.cluster.readCommit(ctx, key.group, partition{p.topic, key.partition}); err != nil {
			return nil, err
		}
		p.read[key] = stored
	}
	if stored.offset == noCommit {
		return nil, nil
	}
	found, id, ok := parsePage(stored.metadata)
	if !ok {
		return nil, fmt.Errorf("something else has committed in group %q: delete that group to start afresh", key.group)
	}
	// Another ID is that of a deleted topic with this name. Brokers before 2.8 have no IDs.
	if ours, noID := hexID(p.topicID), hexID(snapshot.TopicID{}); id != ours && id != noID && ours != noID {
		return nil, nil
	}
	return found, nil
}

func parsePage(metadata string) (_ *page, topicID string, ok bool) {
	found, fields := &page{epoch: math.MinInt32}, strings.Fields(metadata)
	switch {
	case len(fields) == 3 && fields[0] == "v1":
		found.anyEpoch = true
	case len(fields) == 4 && fields[0] == "v2":
		epoch, err := strconv.ParseInt(fields[2], 10, 32)
		if err != nil {
			return nil, "", false
		}
		found.epoch = int32(epoch)
	default:
		return nil, "", false
	}
	_, ok = found.bits.SetString(fields[len(fields)-1], pageBase)
	return found, fields[1], ok && found.bits.Sign() >= 0
}

func hexID(id snapshot.TopicID) string { return fmt.Sprintf("%x", id[:]) }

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

// markSent returns once the broker has stored the change.
func (p *progress) markSent(ctx context.Context, held *lease, sent []letterPlace) error {
	changed := map[pageKey]*page{}
	for _, at := range sent {
		key, bit := at.page()
		found := p.pages[key]
		found.bits.SetBit(&found.bits, bit, 1)
		found.epoch, changed[key] = max(found.epoch, at.epoch), found
	}
	for key, found := range changed {
		// The offset means nothing. At the log's end it at least shows other monitors no lag.
		stored := commit{offset: p.logs[key.partition].Stable, metadata: fmt.Sprintf("v2 %s %d %s", hexID(p.topicID), found.epoch, found.bits.Text(pageBase))}
		err := held.whileHeld(ctx, func(ctx context.Context) error {
			return p.cluster.writeCommit(ctx, p.group(key), partition{p.topic, key.partition}, stored, progressLife.Milliseconds())
		})
		if err != nil {
			return err
		}
	}
	return nil
}
