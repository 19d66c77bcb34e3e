package handled

import (
	"fmt"
	"math/big"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/seeded"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Pages of both formats and both marks, some full and some missing, are compared with a plain list.
func TestMarksAgreeWithAList(t *testing.T) {
	random, topic := seeded.Rand(0), &snapshot.Topic{Name: "a.DLT", ID: snapshot.TopicID{1}, Logs: make([]snapshot.Log, 2)}
	want := make([]Mark, 10*PageOffsets)
	draw := func(mark Mark, first, offsets int) (bits big.Int) {
		share := []float64{0, 0.5, 0.999, 1}[random.IntN(4)]
		for i := range offsets {
			if random.Float64() < share {
				bits.SetBit(&bits, i, 1)
				want[first+i] = mark
			}
		}
		return bits
	}
	commits := []snapshot.ReplayCommit{{Group: GroupPrefix(topic.Name) + "lease", Partition: 1, Metadata: "run"}}
	store := func(mark Mark, number int) {
		page := Page{Bits: draw(mark, number*PageOffsets, PageOffsets)}
		commits = append(commits, snapshot.ReplayCommit{Group: mark.Group(topic.Name, int64(number)), Partition: 1, Metadata: page.Format(topic.ID)})
	}
	for _, number := range []int{1, 2, 5} {
		store(Dismissed, number)
	}
	store(Sent, 0)
	store(Sent, 1)
	old := draw(Sent, v1PageOffsets, v1PageOffsets)
	commits = append(commits, snapshot.ReplayCommit{Group: GroupPrefix(topic.Name) + "1", Partition: 1, Metadata: fmt.Sprintf("v1 %x %s", topic.ID[:], old.Text(62))})

	marks := Read(topic, commits, nil)
	if len(marks[0]) > 0 || marks[1].Lacks(marks[1]) {
		t.Fatal("the other partition has marks, or these lack their own")
	}
	for range 200 {
		from := random.IntN(9 * PageOffsets)
		until, first, unmarked := from+random.IntN(len(want)-from), from, 0
		for want[first] != "" {
			first++
		}
		for _, mark := range want[from:until] {
			if mark == "" {
				unmarked++
			}
		}
		m := marks[1]
		got := fmt.Sprint(m.Of(int64(from)), " ", m.FirstUnmarked(int64(from)), m.Unmarked(int64(from), int64(until)))
		if want := fmt.Sprint(want[from], " ", first, unmarked); got != want {
			t.Fatalf("from %d until %d: got %q, want %q", from, until, got, want)
		}
	}
}
