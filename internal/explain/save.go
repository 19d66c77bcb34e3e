package explain

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// savedRecord is one line of a SaveFile. Bytes are in base64, and null where Kafka has null.
type savedRecord struct {
	Topic     string        `json:"topic"`
	Partition int32         `json:"partition"`
	Offset    int64         `json:"offset"`
	Timestamp int64         `json:"timestamp_ms"`
	Key       []byte        `json:"key"`
	Value     []byte        `json:"value"`
	Headers   []savedHeader `json:"headers"`
}

type savedHeader struct {
	Name  string `json:"name"`
	Value []byte `json:"value"`
}

// SaveFile keeps the records that a reset would skip, one JSON object a line.
type SaveFile struct {
	file    *os.File
	records int
}

// CreateSaveFile makes a new file that only the user can read. It never overwrites, nor follows a link.
func CreateSaveFile(path string) (*SaveFile, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s already exists, and --save never overwrites: name a new file", path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot save: %w", err)
	}
	return &SaveFile{file: file}, nil
}

// add returns once the records are on disk, because the user may skip them next.
func (s *SaveFile) add(topic string, partition int32, records []snapshot.Record) error {
	encoder := json.NewEncoder(s.file)
	for _, r := range records {
		line := savedRecord{topic, partition, r.Offset, r.Time.UnixMilli(), r.Key, r.Value, make([]savedHeader, len(r.Headers))}
		for i, h := range r.Headers {
			line.Headers[i] = savedHeader(h)
		}
		if err := encoder.Encode(line); err != nil {
			return err
		}
	}
	s.records += len(records)
	return s.file.Sync()
}

// Close removes the file if it holds no record, so that nobody takes it for a copy.
func (s *SaveFile) Close() error {
	if err := s.file.Close(); err != nil || s.records > 0 {
		return err
	}
	return os.Remove(s.file.Name())
}
