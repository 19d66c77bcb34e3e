package remedy

import (
	"context"
	"errors"
	"math"
	"math/big"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/dev/seeded"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/handled"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const testDLT = "orders.DLT"

// commitStore is kfake with one dead-letter topic, as the place where progress and leases are kept.
type commitStore struct {
	t *testing.T
	*lab.Kafka
}

func newCommitStore(t *testing.T) commitStore {
	t.Parallel()
	k, err := lab.StartKafka()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(k.Close)
	s := commitStore{t, k}
	s.must(k.CreateTopic(testDLT, 1, nil))
	return s
}

func (s commitStore) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s commitStore) connect() *cluster {
	c, err := openCluster(config.Kafka{Brokers: []string{s.Addr()}}, lastRetentionVersion)
	s.must(err)
	s.t.Cleanup(c.close)
	return c
}

// limitMetadata refuses longer commit metadata, as Event Hubs does above 1,024 bytes.
func (s commitStore) limitMetadata(bytes int) {
	s.ControlKey(kmsg.OffsetCommit.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if commit, ok := req.(*kmsg.OffsetCommitRequest); !ok || len(*commit.Topics[0].Partitions[0].Metadata) <= bytes {
			return nil, nil, false
		}
		s.KeepControl()
		return &kmsg.OffsetCommitResponse{Version: req.GetVersion(), Topics: []kmsg.OffsetCommitResponseTopic{
			{Topic: testDLT, Partitions: []kmsg.OffsetCommitResponseTopicPartition{{ErrorCode: kerr.OffsetMetadataTooLarge.Code}}},
		}}, nil, true
	})
}

// run reads the progress of a log, whose records have these epochs, and marks those that send picks. It returns what it found sent.
func (s commitStore) run(held *lease, id snapshot.TopicID, epochs []int32, send func(offset int64) bool) (found []int64) {
	s.t.Helper()
	p := held.cluster.newProgress(testDLT, id, []snapshot.Log{{Stable: int64(len(epochs))}})
	var sending []letterPlace
	for offset, epoch := range epochs {
		at := letterPlace{offset: int64(offset), epoch: epoch}
		sent, err := p.has(s.t.Context(), handled.Sent, at)
		if s.must(err); sent {
			found = append(found, at.offset)
		} else if send(at.offset) {
			sending = append(sending, at)
		}
	}
	for _, at := range sending {
		p.set(handled.Sent, at, 1)
	}
	s.must(p.store(s.t.Context(), held))
	return found
}

func (s commitStore) lease() *lease {
	held, err := s.connect().takeLease(s.t.Context(), testDLT)
	s.must(err)
	return held
}

func sendNone(int64) bool { return false }
func sendEach(int64) bool { return true }

// The log grows, changes its leader and loses its tail, while runs send a part of it each.
func TestProgressKnowsExactlyWhichRecordsWereSent(t *testing.T) {
	s := newCommitStore(t)
	s.limitMetadata(1024)
	random, held := seeded.Rand(0), s.lease()
	var epochs []int32
	var want []int64
	epoch := int32(0)
	for round := range 25 {
		if random.IntN(2) == 0 {
			epoch++
			epochs = epochs[:max(0, len(epochs)-random.IntN(2)*random.IntN(5000))]
			want = slices.DeleteFunc(want, func(offset int64) bool { return offset >= int64(len(epochs)) })
		}
		epochs = append(epochs, slices.Repeat([]int32{epoch}, random.IntN(3000))...)
		share := []float64{0, 0.001, 0.5, 1}[random.IntN(4)]
		var picked []int64
		got := s.run(held, snapshot.TopicID{1}, epochs, func(offset int64) bool {
			pick := random.Float64() < share
			if pick {
				picked = append(picked, offset)
			}
			return pick
		})
		if !slices.Equal(got, want) {
			t.Fatalf("round %d: %d records count as sent, want %d", round, len(got), len(want))
		}
		want = slices.Sorted(slices.Values(append(want, picked...)))
	}
}

func TestProgressOf9416251IsHonoured(t *testing.T) {
	s := newCommitStore(t)
	held, id := s.lease(), snapshot.TopicID{0xab}
	store := func(page, bits string) {
		s.must(held.cluster.writeCommit(t.Context(), "poisonwatch-replay.orders.DLT."+page, partition{testDLT, 0},
			commit{offset: 17_000, metadata: "v1 ab000000000000000000000000000000 " + bits}, -1))
	}
	bits := new(big.Int)
	for _, offset := range []int{0, 4095, 4096, 16_383} {
		bits.SetBit(bits, offset, 1)
	}
	store("0", bits.Text(62))
	store("1", "1Z") // 123: offsets 16,384 to 16,390, but for 16,386
	epochs := append(slices.Repeat([]int32{3}, 10), slices.Repeat([]int32{7}, 16_990)...)
	want := []int64{0, 4095, 4096, 16_383, 16_384, 16_385, 16_387, 16_388, 16_389, 16_390}
	if got := s.run(held, id, epochs, func(offset int64) bool { return offset == 1 }); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got, want := s.run(held, id, epochs, sendNone), slices.Insert(want, 1, 1); !slices.Equal(got, want) {
		t.Errorf("once a page is stored anew: got %v, want %v", got, want)
	}
	if got := s.run(held, snapshot.TopicID{0xcd}, epochs, sendNone); len(got) > 0 {
		t.Errorf("in a new topic of the same name: got %v", got)
	}
}

func TestAFullPageIsNoLongerThanTheClaimOfALease(t *testing.T) {
	s := newCommitStore(t)
	s.limitMetadata(handled.MaxPageBytes)
	held, epochs := s.lease(), slices.Repeat([]int32{math.MaxInt32}, handled.PageOffsets)
	s.run(held, snapshot.TopicID{1}, epochs, sendEach)
	if got := s.run(held, snapshot.TopicID{1}, epochs, sendNone); len(got) != handled.PageOffsets {
		t.Errorf("%d records count as sent", len(got))
	}
}

func TestABrokerThatCannotKeepAPageGivesNoLease(t *testing.T) {
	s := newCommitStore(t)
	s.limitMetadata(512)
	if _, err := s.connect().takeLease(t.Context(), testDLT); err == nil || !strings.Contains(err.Error(), "offset.metadata.max.bytes") {
		t.Errorf("got %v", err)
	}
}

func TestALeaseThatIsKeptIsNotTaken(t *testing.T) {
	s := newCommitStore(t)
	held := s.lease()
	ctx, stop := context.WithCancel(t.Context())
	var keeping sync.WaitGroup
	keeping.Go(func() {
		for pause(ctx, 50*time.Millisecond) == nil {
			if err := held.keep(t.Context()); err != nil {
				t.Error(err)
			}
		}
	})
	_, err := s.connect().takeLease(t.Context(), testDLT)
	stop()
	if keeping.Wait(); !errors.Is(err, errOtherReplay) {
		t.Errorf("got %v", err)
	}
	held.release(t.Context())
	if free, err := held.cluster.readCommit(t.Context(), held.group, held.place); err != nil || free.metadata != "" {
		t.Errorf("once it is released: %+v, %v", free, err)
	}
}

func TestARunThatLostItsLeaseWritesNothing(t *testing.T) {
	s := newCommitStore(t)
	suspended, id, epochs := s.lease(), snapshot.TopicID{1}, make([]int32, 3000)
	stale := suspended.cluster.newProgress(testDLT, id, []snapshot.Log{{Stable: 3000}})
	_, err := stale.has(t.Context(), handled.Sent, letterPlace{})
	s.must(err)

	next := s.lease()
	s.run(next, id, epochs, sendEach)
	if suspended.release(t.Context()); next.check(t.Context()) != nil {
		t.Error("the suspended run has released the lease of the next")
	}
	next.release(t.Context())
	stale.set(handled.Sent, letterPlace{}, 1)
	if err := stale.store(t.Context(), suspended); !errors.Is(err, errLeaseLost) {
		t.Errorf("got %v", err)
	}
	if got := s.run(next, id, epochs, sendNone); len(got) != 3000 {
		t.Errorf("%d records count as sent", len(got))
	}
}

func TestALeaseThatLapsedAndWasNotTakenGoesOn(t *testing.T) {
	s := newCommitStore(t)
	held, writes := s.lease(), 0
	held.renewed = held.renewed.Add(-time.Minute)
	if err := held.whileHeld(t.Context(), func(context.Context) error { writes++; return nil }); err != nil || writes != 1 {
		t.Errorf("%d writes, %v", writes, err)
	}
}

func TestGapsAreStoredWithThePagesAroundThem(t *testing.T) {
	s := newCommitStore(t)
	const far = 1 << 40
	held, logs := s.lease(), []snapshot.Log{{Stable: far + 3}}
	marked := func(p *progress, offsets ...int64) (found []int64) {
		for _, offset := range offsets {
			sent, err := p.has(t.Context(), handled.Sent, letterPlace{offset: offset})
			if s.must(err); sent {
				found = append(found, offset)
			}
		}
		return found
	}
	p := held.cluster.newProgress(testDLT, snapshot.TopicID{1}, logs)
	marked(p, 0, 1, far+1, far+2)
	p.noteGap(0, 2, far+1)
	p.set(handled.Sent, letterPlace{offset: 0}, 1)
	p.set(handled.Sent, letterPlace{offset: far + 2}, 1)
	s.must(p.store(t.Context(), held))
	got := marked(held.cluster.newProgress(testDLT, snapshot.TopicID{1}, logs), 0, 1, 2, 4095, far, far+1, far+2)
	if want := []int64{0, 2, 4095, far, far + 2}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
