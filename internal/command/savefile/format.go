// Package savefile writes and reads the file of skipped Kafka records: one JSON object a line.
// Files that earlier releases wrote must always open, so a field may be added but never changed.
package savefile

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Record is a Kafka record and the partition that it came from.
type Record struct {
	snapshot.Record
	Topic     string
	Partition int32
	// Bystander marks a record that is not the one that the skip was aimed at, even if it is its partition's last
	// in the file. It is set when that record could not be saved, as in a batch that fails its checksum.
	Bystander bool
}

type line struct {
	Topic     string      `json:"topic"`
	Partition *int32      `json:"partition"`
	Offset    *int64      `json:"offset"`
	Timestamp int64       `json:"timestamp_ms"`
	Key       bytesOrNull `json:"key"`
	Value     bytesOrNull `json:"value"`
	Headers   []header    `json:"headers"`
	Bystander bool        `json:"bystander,omitempty"`
}

type header struct {
	Name  string `json:"name"`
	Value []byte `json:"value"`
}

// bytesOrNull is base64, or null where Kafka has null. It notes whether the line had the field at all,
// because a line without a value must not be replayed as a tombstone.
type bytesOrNull struct {
	bytes   []byte
	present bool
}

func (b bytesOrNull) MarshalJSON() ([]byte, error) { return json.Marshal(b.bytes) }

func (b *bytesOrNull) UnmarshalJSON(data []byte) error {
	b.present = true
	return json.Unmarshal(data, &b.bytes)
}

func toLine(r Record) line {
	headers := make([]header, len(r.Headers))
	for i, h := range r.Headers {
		headers[i] = header(h)
	}
	return line{
		Topic: r.Topic, Partition: &r.Partition, Offset: &r.Offset, Timestamp: r.Time.UnixMilli(),
		Key: bytesOrNull{bytes: r.Key}, Value: bytesOrNull{bytes: r.Value}, Headers: headers, Bystander: r.Bystander,
	}
}

func (l line) record() (Record, error) {
	if l.Topic == "" || l.Partition == nil || l.Offset == nil || !l.Key.present || !l.Value.present {
		return Record{}, errors.New("it needs the fields topic, partition, offset, key and value")
	}
	if *l.Partition < 0 || *l.Offset < 0 {
		return Record{}, errors.New("its partition or offset is negative")
	}
	r := Record{Topic: l.Topic, Partition: *l.Partition, Bystander: l.Bystander}
	r.Record = snapshot.Record{Offset: *l.Offset, Time: time.UnixMilli(l.Timestamp), Key: l.Key.bytes, Value: l.Value.bytes}
	for _, h := range l.Headers {
		r.Headers = append(r.Headers, snapshot.Header(h))
	}
	return r, nil
}
