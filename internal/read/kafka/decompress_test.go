package kafka

import (
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Go lets garbage grow with the heap that it last found in use, and a huge batch's buffer counts in full however little it holds.
func TestSpentHugeBatchesLeaveNoRoomForGarbage(t *testing.T) {
	shared, err := newDecompressors([]kgo.Opt{kgo.SeedBrokers("127.0.0.1:1")})
	if err != nil {
		t.Fatal(err)
	}
	unpack := &unpacking{decompressors: shared}
	plain, err := unpack.Decompress(s2.EncodeSnappy(nil, make([]byte, maxUsualBatchBytes+1)), kgo.CodecSnappy)
	if err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	inUse := heapLimit()
	runtime.KeepAlive(plain)
	unpack.done()

	if spent := heapLimit(); spent+maxBatchBytes > inUse {
		t.Errorf("the heap's limit went from %d to %d MiB, want it to fall by a huge batch", inUse>>20, spent>>20)
	}
}

func heapLimit() uint64 {
	limit := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}}
	metrics.Read(limit)
	return limit[0].Value.Uint64()
}
