package kafka

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// maxTopicsDescribed bounds the DescribeProducers calls of one poll. Each topic has a call
// of its own, because kadm gives up on a whole call when one topic is refused.
const maxTopicsDescribed = 3

// openTransaction is a transaction that pins a partition's stable offset.
type openTransaction struct {
	snapshot.Transaction
	polls         int  // that have seen it open
	olderThanPoll bool // it was already open at the first reading of its log
	described     bool
	askedAt       time.Time
}

// readTransactions names the producer of each transaction that has stayed open from one poll to the next.
// Most end within milliseconds, and are never asked about.
func (p *poll) readTransactions(ctx context.Context) {
	p.followTransactions()
	var open []*openTransaction
	for key, tx := range p.transactions {
		if topic := p.snap.Topic(key.topic); tx.polls > 1 && topic != nil && int(key.partition) < len(topic.Logs) && topic.Logs[key.partition].Read {
			open = append(open, tx)
		}
	}
	// Those that were asked about longest ago go first, so that a few failing topics do not starve the others.
	slices.SortFunc(open, func(a, b *openTransaction) int {
		return cmp.Or(a.askedAt.Compare(b.askedAt), strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	unnamed := map[string][]*openTransaction{}
	for _, tx := range open {
		hasRoom := len(unnamed) < maxTopicsDescribed || unnamed[tx.Topic] != nil
		if !tx.described && hasRoom && p.cfg.Probe && time.Since(tx.askedAt) > retryDeniedAfter {
			tx.askedAt, unnamed[tx.Topic] = time.Now(), append(unnamed[tx.Topic], tx)
		}
	}
	for topic, transactions := range unnamed {
		p.describeProducers(ctx, topic, transactions)
	}
	for _, tx := range open {
		if tx.described {
			p.snap.Transactions = append(p.snap.Transactions, tx.Transaction)
		}
	}
}

func (p *poll) followTransactions() {
	maps.DeleteFunc(p.transactions, func(key partitionKey, _ *openTransaction) bool {
		return p.snap.AllTopics && p.snap.Topic(key.topic) == nil
	})
	for _, topic := range p.snap.Topics {
		for i, log := range topic.Logs {
			key := partitionKey{topic.Name, int32(i)}
			switch tx := p.transactions[key]; {
			case !log.Read:
			case log.Stable == log.End:
				delete(p.transactions, key)
			case tx != nil && tx.Offset == log.Stable:
				tx.polls++
			default:
				old := p.lastTopics[topic.Name]
				p.transactions[key] = &openTransaction{
					Transaction: snapshot.Transaction{Topic: topic.Name, Partition: key.partition, Offset: log.Stable},
					polls:       1, olderThanPoll: old == nil || i >= len(old.Logs) || !old.Logs[i].Read,
				}
			}
		}
	}
}

// describeProducers needs Read on the topic. A failure costs only the producer's name and the age from before our start.
func (p *poll) describeProducers(ctx context.Context, topic string, transactions []*openTransaction) {
	var partitions kadm.TopicsSet
	for _, tx := range transactions {
		partitions.Add(topic, tx.Partition)
	}
	var described kadm.DescribedProducersTopics
	err := p.admin(ctx, func(ctx context.Context, admin *kadm.Client) (err error) {
		described, err = admin.DescribeProducers(ctx, partitions)
		return err
	})
	if is[*kadm.AuthError](err) {
		p.report(*recordsProblem(topic, kerr.TopicAuthorizationFailed))
	}
	var older []*openTransaction
	for _, tx := range transactions {
		for _, producer := range described[topic].Partitions[tx.Partition].ActiveProducers {
			// Retention may have moved the stable offset past the transaction's first record.
			if start := producer.CurrentTxnStartOffset; start < 0 || start > tx.Offset {
				continue
			}
			tx.described, tx.ProducerID, tx.ProducerEpoch = true, producer.ProducerID, producer.ProducerEpoch
			if tx.olderThanPoll {
				tx.beganBy(time.UnixMilli(producer.LastTimestamp))
				older = append(older, tx)
			}
		}
	}
	p.dateByFirstBatch(ctx, older)
}

// dateByFirstBatch corrects the age of a transaction that went on writing: its producer's timestamp is that of its last record.
func (p *poll) dateByFirstBatch(ctx context.Context, transactions []*openTransaction) {
	const firstTimestampAt, batchHeaderBytes = 27, 61
	byLeader := map[string][]*openTransaction{}
	for _, tx := range transactions {
		leader := p.currentLayout().leader(tx.Topic, tx.Partition)
		byLeader[leader] = append(byLeader[leader], tx)
	}
	for leader, own := range byLeader {
		ranges := make([]partitionRange, len(own))
		for i, tx := range own {
			ranges[i] = partitionRange{partitionKey{tx.Topic, tx.Partition}, tx.Offset, smallFetchBytes}
		}
		answer := p.fetchFrom(ctx, leader, ranges, readUncommitted)
		for i, tx := range own {
			if part, _ := answer.of(ranges[i].partitionKey); part != nil && len(part.RecordBatches) >= batchHeaderBytes {
				tx.beganBy(time.UnixMilli(int64(binary.BigEndian.Uint64(part.RecordBatches[firstTimestampAt:]))))
			}
		}
	}
}

func (tx *openTransaction) beganBy(written time.Time) {
	if snapshot.PlausibleTimestamp(written, time.Now()) && (tx.Began.IsZero() || written.Before(tx.Began)) {
		tx.Began = written
	}
}
