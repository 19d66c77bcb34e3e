package payload

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

func TestACompressedValueIsOpened(t *testing.T) {
	for name, writerTo := range map[string]func(io.Writer) io.WriteCloser{
		"gzip":      func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"zlib":      func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		"LZ4":       func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) },
		"Snappy":    func(w io.Writer) io.WriteCloser { return snappy.NewBufferedWriter(w) },
		"Zstandard": func(w io.Writer) io.WriteCloser { encoder, _ := zstd.NewWriter(w); return encoder },
	} {
		pack := func(content string) []byte {
			var packed bytes.Buffer
			writer := writerTo(&packed)
			_, _ = io.WriteString(writer, content)
			_ = writer.Close()
			return packed.Bytes()
		}
		const content = `{"id": 7, "customer": "c1", "amount": 12.5}`
		whole := pack(content)
		r := ChooseWholeReading([][]byte{whole}, nil)
		if node := r.Decode(whole); node.Kind != Compressed || string(node.Children[0].Data) != content {
			t.Errorf("%s: got %+v", name, node)
		}
		if node := r.Decode(whole[:len(whole)/2]); node.Kind != Malformed || !strings.Contains(node.Fault, name) {
			t.Errorf("%s, cut short: got %+v", name, node)
		}
		if node := r.Decode(pack(strings.Repeat("a", 2*MaxBodyBytes))); node.Kind != Compressed || !node.Partial {
			t.Errorf("%s, past the limit: got %v, %q", name, node.Kind, node.Fault)
		}
		if node := ChooseReading([][]byte{whole}, nil).Decode(whole); node.Kind == Compressed {
			t.Errorf("%s was opened inside another payload", name)
		}
	}
}
