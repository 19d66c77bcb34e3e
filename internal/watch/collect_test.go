package watch

import (
	"runtime"
	"testing"
)

var garbage []byte

func TestManyPollsThatAllocateLittleShareOneCollection(t *testing.T) {
	forced := func() uint32 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.NumForcedGC
	}
	heap := make([]byte, 32<<20)
	runtime.GC()
	collectGarbage()
	garbage = make([]byte, 128<<20)
	garbage = nil

	before := forced()
	for range 20 {
		collectGarbage()
	}
	if got := forced() - before; got != 1 {
		t.Errorf("%d collections, want 1", got)
	}
	runtime.KeepAlive(heap)
}
