package handled

import (
	"math/big"
	"math/bits"
	"strconv"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Marks holds all pages of one partition, by number.
type Marks map[int64]*markedPage

type markedPage struct{ sent, either big.Int }

// NewestEpochs asks, for each partition with marks, where the newest epoch among them ends. A mark beyond that is of a record that the log has lost.
func NewestEpochs(snap *snapshot.Kafka, topics []string) (ends []snapshot.EpochEnd) {
	for _, topic := range topics {
		newest := map[int32]int32{}
		for _, c := range snap.Replays[topic] {
			if page, _, ok := parse(c.Metadata); ok && page.Epoch >= 0 {
				newest[c.Partition] = max(newest[c.Partition], page.Epoch)
			}
		}
		for partition, epoch := range newest {
			ends = append(ends, snapshot.EpochEnd{Topic: topic, Partition: partition, Epoch: epoch, Offset: -1})
		}
	}
	return ends
}

// Read returns a topic's marks by partition. ends holds the answers to NewestEpochs. A commit that something else has written marks nothing.
func Read(topic *snapshot.Topic, commits []snapshot.ReplayCommit, ends map[int32]int64) []Marks {
	all, metadata := make([]Marks, len(topic.Logs)), map[int32]map[string]string{}
	for _, c := range commits {
		if metadata[c.Partition] == nil {
			metadata[c.Partition] = map[string]string{}
		}
		metadata[c.Partition][c.Group] = c.Metadata
	}
	for i := range all {
		groups := metadata[int32(i)]
		read := func(group string) (string, bool, error) { return groups[group], groups[group] != "", nil }
		all[i] = Marks{}
		for group := range groups {
			for _, number := range pagesOf(topic.Name, group) {
				sent, _ := Sent.Load(topic.Name, topic.ID, number, read)
				dismissed, _ := Dismissed.Load(topic.Name, topic.ID, number, read)
				for _, page := range []*Page{sent, dismissed} {
					if end, known := ends[int32(i)]; known && !page.AnyEpoch {
						page.ClearFrom(end - number*PageOffsets)
					}
				}
				all[i][number] = &markedPage{sent: sent.Bits}
				all[i][number].either.Or(&sent.Bits, &dismissed.Bits)
			}
		}
	}
	return all
}

// pagesOf returns the numbers of the pages that a group has bits for.
func pagesOf(topic, group string) []int64 {
	name := strings.TrimPrefix(group, GroupPrefix(topic))
	dot := strings.LastIndex(name, ".")
	switch n, err := strconv.ParseInt(name[dot+1:], 10, 48); {
	case err != nil:
		return nil
	case dot < 0:
		first := n * v1PageOffsets / PageOffsets
		return []int64{first, first + 1, first + 2, first + 3}
	default:
		return []int64{n}
	}
}

// Of returns an offset's mark, or "" if it has none.
func (m Marks) Of(offset int64) Mark {
	switch page, bit := m[offset/PageOffsets], int(offset%PageOffsets); {
	case page == nil || page.either.Bit(bit) == 0:
		return ""
	case page.sent.Bit(bit) == 1:
		return Sent
	default:
		return Dismissed
	}
}

// FirstUnmarked returns the lowest offset from one on that has no mark.
func (m Marks) FirstUnmarked(from int64) int64 {
	for ; ; from = (from/PageOffsets + 1) * PageOffsets {
		page := m[from/PageOffsets]
		if page == nil {
			return from
		}
		unmarked := new(big.Int).Rsh(&page.either, uint(from%PageOffsets))
		if run := int64(unmarked.Not(unmarked).TrailingZeroBits()); from%PageOffsets+run < PageOffsets {
			return from + run
		}
	}
}

// Unmarked counts the offsets with no mark, from one up to but not including another.
func (m Marks) Unmarked(from, until int64) int64 {
	count := max(0, until-from)
	for number, page := range m {
		first := number * PageOffsets
		if low, high := max(from-first, 0), min(until-first, PageOffsets); low < high {
			count -= onesFrom(&page.either, low) - onesFrom(&page.either, high)
		}
	}
	return count
}

func onesFrom(n *big.Int, bit int64) (ones int64) {
	for _, word := range new(big.Int).Rsh(n, uint(bit)).Bits() {
		ones += int64(bits.OnesCount(uint(word)))
	}
	return ones
}

// Lacks reports whether an earlier reading has a mark that this one has not, as after a dismissal was taken back.
func (m Marks) Lacks(earlier Marks) bool {
	for number, page := range earlier {
		if now := m[number]; now == nil || new(big.Int).AndNot(&page.either, &now.either).Sign() != 0 {
			return true
		}
	}
	return false
}
