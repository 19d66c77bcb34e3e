// Package handled is the format in which replay notes, on the broker, which dead letters it has sent or dismissed.
//
// That is one bit an offset, kept in the metadata of commits, so it needs no topic of its own and goes when the topic goes.
// Event Hubs allows 1,024 bytes of that, so a partition is cut into pages of 4,096 offsets. Page 2 of any partition of orders.DLT
// is that partition's commit in the groups poisonwatch-replay.orders.DLT.v2.2, for what was sent, and
// poisonwatch-replay.orders.DLT.dismissed.2. Its metadata is
//
//	v2 TOPIC_ID EPOCH BITS
//
// with the ID in hexadecimal, and BITS a number in base 62 whose lowest bit stands for the page's first offset.
// Offsets that hold no record, such as transaction markers, are set too: a reader without Read on the topic cannot tell them apart.
// EPOCH is the newest leader epoch among the marked records. A log that loses its tail gives those offsets to new records,
// and writes them in a newer epoch, so the bits do not count for them.
//
// 9416251 wrote "v1 TOPIC_ID BITS" for 16,384 sent offsets, in poisonwatch-replay.orders.DLT.2. A page with no commit starts from that.
// Later releases must go on reading both formats, or they would send everything again.
package handled

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Mark is what was done with a dead letter. It is part of a group's name.
type Mark string

// The marks.
const (
	Sent      Mark = "v2"
	Dismissed Mark = "dismissed"
)

const (
	// PageOffsets is how many offsets a page covers.
	PageOffsets = 4096
	// MaxPageBytes has room for the 688 digits of a full page, and the fields before them.
	MaxPageBytes = 740

	v1PageOffsets = 16_384
	pageBase      = 62
)

// Page holds one mark for some offsets of a partition.
type Page struct {
	Bits  big.Int
	Epoch int32
	// AnyEpoch is set for bits of the first format, whose epoch is learned from the records that they stand for.
	AnyEpoch bool
}

// GroupPrefix starts the names of all of a topic's groups.
func GroupPrefix(topic string) string { return snapshot.ReplayGroupPrefix + topic + "." }

// Group names the group that holds a page.
func (m Mark) Group(topic string, page int64) string {
	return fmt.Sprint(GroupPrefix(topic), m, ".", page)
}

// Metadata returns a group's commit metadata in one partition, or false if it has no commit there.
type Metadata func(group string) (metadata string, found bool, err error)

// Load returns a page, which is blank if none is stored for this very topic.
func (m Mark) Load(topic string, id snapshot.TopicID, number int64, read Metadata) (*Page, error) {
	page, err := load(m.Group(topic, number), id, read)
	if page == nil && err == nil && m == Sent {
		first := number * PageOffsets
		if page, err = load(fmt.Sprint(GroupPrefix(topic), first/v1PageOffsets), id, read); page != nil {
			page.Bits.Rsh(&page.Bits, uint(first%v1PageOffsets))
			page.ClearFrom(PageOffsets)
		}
	}
	if page == nil {
		page = &Page{Epoch: math.MinInt32}
	}
	return page, err
}

func load(group string, ours snapshot.TopicID, read Metadata) (*Page, error) {
	metadata, found, err := read(group)
	if !found || err != nil {
		return nil, err
	}
	page, id, ok := parse(metadata)
	if !ok {
		return nil, fmt.Errorf("something else has committed in group %q: delete that group to start afresh", group)
	}
	// Another ID is that of a deleted topic with this name. Brokers before 2.8 have no IDs.
	if noID := (snapshot.TopicID{}); id != hexID(ours) && id != hexID(noID) && ours != noID {
		return nil, nil
	}
	return page, nil
}

func parse(metadata string) (_ *Page, topicID string, ok bool) {
	page, fields := &Page{Epoch: math.MinInt32}, strings.Fields(metadata)
	switch {
	case len(fields) == 3 && fields[0] == "v1":
		page.AnyEpoch = true
	case len(fields) == 4 && fields[0] == "v2":
		epoch, err := strconv.ParseInt(fields[2], 10, 32)
		if err != nil {
			return nil, "", false
		}
		page.Epoch = int32(epoch)
	default:
		return nil, "", false
	}
	_, ok = page.Bits.SetString(fields[len(fields)-1], pageBase)
	return page, fields[1], ok && page.Bits.Sign() >= 0
}

// Format returns the page as commit metadata.
func (p *Page) Format(id snapshot.TopicID) string {
	return fmt.Sprintf("v2 %s %d %s", hexID(id), p.Epoch, p.Bits.Text(pageBase))
}

func hexID(id snapshot.TopicID) string { return fmt.Sprintf("%x", id[:]) }

// ClearFrom clears a bit and all higher ones.
func (p *Page) ClearFrom(bit int64) {
	if bit < int64(p.Bits.BitLen()) {
		p.Bits.Mod(&p.Bits, new(big.Int).Lsh(big.NewInt(1), uint(max(bit, 0))))
	}
}
