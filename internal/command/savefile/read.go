package savefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read calls visit for each record of a file, in order, and stops at the first error.
// The file must be a regular one, so that a caller can read it once to check it and again to use it.
func Read(path string, visit func(Record) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	decoder := json.NewDecoder(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	for number := 1; ; number++ {
		record, err := decode(decoder)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%s: record %d is not as --save writes it: %w", path, number, err)
		}
		if err := visit(record); err != nil {
			return err
		}
	}
}

func decode(decoder *json.Decoder) (Record, error) {
	var l line
	if err := decoder.Decode(&l); err != nil {
		return Record{}, err
	}
	return l.record()
}
