package kafka

import (
	"bytes"
	"errors"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The limits of a batch, once decompressed.
const (
	maxUsualBatchBytes = 8 << 20
	maxBatchBytes      = 64 << 20
)

// decompressors keep the memory for huge batches to that of one. Left alone, the client library grows a buffer
// step by step and then copies it, which for 60 MB of gzip takes 190 MB.
type decompressors struct {
	usual, huge kgo.Decompressor
	hugeTurn    sync.Mutex
}

func newDecompressors(options []kgo.Opt) (*decompressors, error) {
	// Only a client can make a decompressor with a limit. It is closed before it has connected to anything.
	build := func(more ...kgo.Opt) (kgo.Decompressor, error) {
		client, err := kgo.NewClient(slices.Concat(options, more)...)
		if err != nil {
			return nil, err
		}
		defer client.Close()
		decompressor, _ := client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
		return decompressor, nil
	}
	usual, err := build(kgo.MaxDecompressBatchBytes(maxUsualBatchBytes))
	if err != nil {
		return nil, err
	}
	huge, err := build(kgo.MaxDecompressBatchBytes(maxBatchBytes), kgo.WithPools(hugeBuffers{}))
	return &decompressors{usual: usual, huge: huge}, err
}

// hugeBuffers gives the library room for the largest batch at once.
type hugeBuffers struct{}

func (hugeBuffers) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	debug.FreeOSMemory() // or the buffer before this one may still await collection
	return make([]byte, 0, maxBatchBytes+2*bytes.MinRead)
}

func (hugeBuffers) PutDecompressBytes([]byte) {}

// unpacking decompresses the batches of one answer. From its first huge batch until done, no other answer gets one.
type unpacking struct {
	*decompressors
	hasTurn bool
}

func (u *unpacking) Decompress(packed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	plain, err := u.usual.Decompress(packed, codec)
	if !errors.Is(err, kgo.ErrMaxDecompress) {
		return plain, err
	}
	if !u.hasTurn {
		u.hugeTurn.Lock()
		u.hasTurn = true
	}
	return u.huge.Decompress(packed, codec)
}

func (u *unpacking) done() {
	if u.hasTurn {
		debug.FreeOSMemory() // or garbage piles up beside the spent buffers, to the limit that Go set while they were in use
		u.hugeTurn.Unlock()
	}
}
