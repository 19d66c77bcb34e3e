package payload

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// ContentField names the one child of a Compressed node. No document has a field of that name.
const ContentField = "\x00content"

// A payload is unpacked to at most maxRatio times its size, so that the time for it stays in proportion.
const maxRatio, leastUnpacked = 200, 16 << 10

// A codec is a way in which applications compress a value themselves.
type codec struct {
	name   string
	magics []string
	// read returns at most limit bytes, or errNotRead.
	read func(data []byte, limit int) ([]byte, error)
}

// errNotRead is for content that may well be sound.
var errNotRead = errors.New("it is too large, or needs a dictionary")

var codecs = []codec{
	{"gzip", []string{"\x1f\x8b\x08"}, streamed(func(in io.Reader) (io.Reader, error) { return gzip.NewReader(in) })},
	{"zlib", []string{"\x78\x01", "\x78\x5e", "\x78\x9c", "\x78\xda"}, streamed(func(in io.Reader) (io.Reader, error) { return zlib.NewReader(in) })},
	{"LZ4", []string{"\x04\x22\x4d\x18"}, streamed(func(in io.Reader) (io.Reader, error) { return lz4.NewReader(in), nil })},
	{"Snappy", []string{"\xff\x06\x00\x00sNaPpY"}, streamed(func(in io.Reader) (io.Reader, error) { return snappy.NewReader(in), nil })},
	{"Zstandard", []string{"\x28\xb5\x2f\xfd"}, readZstd},
}

// codecOf returns the codec that data begins like, or nil.
func codecOf(data []byte) *codec {
	for i := 0; i < len(codecs) && len(data) > 0; i++ {
		for _, magic := range codecs[i].magics {
			if data[0] == magic[0] && bytes.HasPrefix(data, []byte(magic)) {
				return &codecs[i]
			}
		}
	}
	return nil
}

func (c *codec) unpack(data []byte) Node {
	content, err := c.read(data, min(MaxBodyBytes, max(leastUnpacked, maxRatio*len(data))))
	switch {
	case errors.Is(err, errNotRead):
		return Node{Kind: Compressed, Partial: true}
	case errors.Is(err, io.ErrUnexpectedEOF):
		return Broken("is compressed with " + c.name + ", and breaks off")
	case err != nil:
		return Broken("is compressed with " + c.name + ", and cannot be decompressed")
	}
	return Node{Kind: Compressed, Children: []Node{{Name: ContentField, Kind: Bytes, Data: append([]byte{}, content...)}}}
}

// UnpackedBytes returns the size of a Compressed node's content, before that is read. It is 0 for any other node.
func (n *Node) UnpackedBytes() int {
	if n.Kind != Compressed || n.Partial {
		return 0
	}
	return len(n.Children[0].Data)
}

func streamed(open func(io.Reader) (io.Reader, error)) func([]byte, int) ([]byte, error) {
	return func(data []byte, limit int) ([]byte, error) {
		reader, err := open(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(io.LimitReader(reader, int64(limit)+1))
		if len(content) > limit || errors.Is(err, zlib.ErrDictionary) {
			return nil, errNotRead
		}
		return content, err
	}
}

// A streaming decoder would allocate the window that each value declares, often megabytes.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) { return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true)) })

func readZstd(data []byte, limit int) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	content, err := decoder.DecodeAll(data, make([]byte, 0, limit))
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrUnknownDictionary) {
		return nil, errNotRead
	}
	return content, err
}
