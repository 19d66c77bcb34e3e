package remedy

import (
	"context"
	"fmt"
	"maps"
	"math/big"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/read/kafka"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// progress says, for each record of a dead-letter topic, whether it has been sent back.
//
// It is one bit a record, kept in the metadata of commits, so it needs no topic of its own and goes when the topic goes.
// A commit's metadata may have 4,096 bytes, so a partition is cut into pages of 16,384 offsets. Page 2 of any partition
// of orders.DLT is that partition's commit in the group poisonwatch-replay.orders.DLT.2. Its metadata is
//
//	v1 TOPIC_ID BITS
//
// with the ID in hexadecimal, and BITS a number in base 62 whose lowest bit stands for the page's first offset.
// Later releases must go on reading this format, or they would send everything again.
type progress struct {
	cluster *cluster
	topic   string
	topicID snapshot.TopicID
	logs    []snapshot.Log
	pages   map[page]*big.Int
}

type page struct {
	partition int32
	number    int64
}

const (
	pageOffsets = 16_384
	pageBase    = 62
	// progressLife replaces the broker's offsets.retention.minutes, 7 days by default, which dead letters often outlive.
	progressLife = 5 * 365 * 24 * time.Hour
)

func groupPrefix(topic string) string { return kafka.ReplayGroupPrefix + topic + "." }

func (p *progress) group(of page) string { return fmt.Sprint(groupPrefix(p.topic), of.number) }

func pageOf(at flood.Position) (page, int) {
	return page{at.Partition, at.Offset / pageOffsets}, int(at.Offset % pageOffsets)
}

func (c *cluster) loadProgress(ctx context.Context, topic string, id snapshot.TopicID, logs []snapshot.Log) (*progress, error) {
	p := &progress{cluster: c, topic: topic, topicID: id, logs: logs, pages: map[page]*big.Int{}}
	for index, log := range logs {
		for number := log.Start / pageOffsets; number*pageOffsets < log.Stable; number++ {
			if err := p.load(ctx, page{int32(index), number}); err != nil {
				return nil, fmt.Errorf("cannot tell which records were sent before; that is kept in the groups whose names start with %q: %w", groupPrefix(topic), err)
			}
		}
	}
	return p, nil
}

func (p *progress) load(ctx context.Context, which page) error {
	stored, err := p.cluster.readCommit(ctx, p.group(which), partition{p.topic, which.partition})
	if err != nil || stored.offset == noCommit {
		return err
	}
	fields := strings.Fields(stored.metadata)
	if len(fields) == 3 && fields[0] == "v1" {
		if bits, ok := new(big.Int).SetString(fields[2], pageBase); ok && bits.Sign() >= 0 {
			// Another ID is that of a deleted topic with this name. Brokers before 2.8 have no IDs.
			noID := hexID(snapshot.TopicID{})
			if ours := hexID(p.topicID); fields[1] == ours || fields[1] == noID || ours == noID {
				p.pages[which] = bits
			}
			return nil
		}
	}
	return fmt.Errorf("something else has committed in group %q: delete that group to start afresh", p.group(which))
}

func hexID(id snapshot.TopicID) string { return fmt.Sprintf("%x", id[:]) }

func (p *progress) equal(other *progress) bool {
	return maps.EqualFunc(p.pages, other.pages, func(a, b *big.Int) bool { return a.Cmp(b) == 0 })
}

func (p *progress) isSent(at flood.Position) bool {
	which, bit := pageOf(at)
	return p.pages[which] != nil && p.pages[which].Bit(bit) == 1
}

// markSent returns once the broker has stored the change.
func (p *progress) markSent(ctx context.Context, sent []flood.Position) error {
	changed := map[page]bool{}
	for _, at := range sent {
		which, bit := pageOf(at)
		if p.pages[which] == nil {
			p.pages[which] = new(big.Int)
		}
		p.pages[which].SetBit(p.pages[which], bit, 1)
		changed[which] = true
	}
	for which := range changed {
		// The offset means nothing. At the log's end it at least shows other monitors no lag.
		stored := commit{offset: p.logs[which.partition].Stable, metadata: "v1 " + hexID(p.topicID) + " " + p.pages[which].Text(pageBase)}
		err := persist(ctx, func(ctx context.Context) error {
			return p.cluster.writeCommit(ctx, p.group(which), partition{p.topic, which.partition}, stored, progressLife.Milliseconds())
		})
		if err != nil {
			return err
		}
	}
	return nil
}
