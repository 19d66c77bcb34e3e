package stall

import (
	"cmp"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// pinned needs two readings: the two offsets are read one after the other, so they differ on any busy log.
func (p *partitionLog) pinned() bool {
	return p.now.Read && p.now.Stable < p.now.End && p.before.Stable == p.now.Stable && p.before.Stable < p.before.End
}

func (h *History) transactions() []Transaction {
	type key struct {
		topic     string
		partition int32
		offset    int64
	}
	producers := map[key]*snapshot.Transaction{}
	for _, tx := range h.producers {
		producers[key{tx.Topic, tx.Partition, tx.Offset}] = &tx
	}
	var open []Transaction
	for name, log := range h.logs {
		for i := range log.partitions {
			p := &log.partitions[i]
			if !p.pinned() {
				continue
			}
			tx := Transaction{Topic: name, Partition: int32(i), Offset: p.now.Stable, Held: p.now.End - p.now.Stable, Since: p.openSince}
			tx.Producer = producers[key{name, tx.Partition, tx.Offset}]
			if tx.Producer != nil && !tx.Producer.Began.IsZero() && tx.Producer.Began.Before(tx.Since) {
				tx.Since = tx.Producer.Began
			}
			tx.Open = h.now.ended.Sub(tx.Since)
			open = append(open, tx)
		}
	}
	slices.SortFunc(open, func(a, b Transaction) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return open
}
