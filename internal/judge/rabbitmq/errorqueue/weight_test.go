package errorqueue

import (
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestASampleWeighsTheBodiesUntilTheBrokerHasCountedThem(t *testing.T) {
	sample := summarize([]snapshot.Peeked{{BodyBytes: 6, HeaderBytes: 1000}, {BodyBytes: 10, HeaderBytes: 1000}})
	for counted, want := range map[int64]float64{0: 8, 2000: 100} {
		v := Verdict{Sample: sample, queue: &snapshot.Queue{Type: snapshot.Classic, Depth: &snapshot.Depth{Messages: 20}, BodyBytes: &counted}}
		if w, _ := v.Weight(); w.BrokerBytes != want || w.TotalBytes != 20*(want+1200) {
			t.Errorf("with %d bytes counted: got %+v, want bodies of %v", counted, w, want)
		}
	}
}
