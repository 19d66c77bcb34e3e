// Package savefile writes and reads the file of skipped Kafka records: one JSON object a line.
// Files that earlier releases wrote must always open, so a field may be added but never changed.
package savefile

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Kind is what a line says about its record.
type Kind string

// The kinds of record.
const (
	Good Kind = "good"
	// Unusual is well-formed, but differs from its neighbours.
	Unusual Kind = "unusual"
	// Broken is a bad record that the skip passed on its way.
	Broken Kind = "broken"
	// Skipped is the record that the skip was aimed at.
	Skipped Kind = "skipped"
)

// Record is a Kafka record and the partition that it came from.
type Record struct {
	snapshot.Record
	Topic     string
	Partition int32
	Kind      Kind
}

// ID is the same for two lines that hold the same record, whatever kind they give it.
type ID [16]byte

// ID is stored in the list of sent records, so it must never change.
func (r Record) ID() ID {
	sum := sha256.New()
	add := func(field []byte) {
		fmt.Fprintln(sum, field == nil, len(field))
		sum.Write(field)
	}
	fmt.Fprintln(sum, r.Topic, r.Partition, r.Offset, r.Time.UnixMilli())
	add(r.Key)
	add(r.Value)
	for _, h := range r.Headers {
		fmt.Fprintf(sum, "%q", h.Name)
		add(h.Value)
	}
	return ID(sum.Sum(nil))
}

type line struct {
	Kind      Kind        `json:"kind"`
	Topic     string      `json:"topic"`
	Partition *int32      `json:"partition"`
	Offset    *int64      `json:"offset"`
	Timestamp int64       `json:"timestamp_ms"`
	Key       bytesOrNull `json:"key"`
	Value     bytesOrNull `json:"value"`
	Headers   []header    `json:"headers"`
	// Bystander is only in lines with no kind. It says that the skipped record could not be saved after this one.
	Bystander bool `json:"bystander,omitempty"`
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
		Kind: r.Kind, Topic: r.Topic, Partition: &r.Partition, Offset: &r.Offset, Timestamp: r.Time.UnixMilli(),
		Key: bytesOrNull{bytes: r.Key}, Value: bytesOrNull{bytes: r.Value}, Headers: headers,
	}
}

func (l line) record() (Record, error) {
	if l.Topic == "" || l.Partition == nil || l.Offset == nil || !l.Key.present || !l.Value.present {
		return Record{}, errors.New("it needs the fields topic, partition, offset, key and value")
	}
	if *l.Partition < 0 || *l.Offset < 0 {
		return Record{}, errors.New("its partition or offset is negative")
	}
	r := Record{Topic: l.Topic, Partition: *l.Partition, Kind: Kind(strings.ToLower(strings.TrimSpace(string(l.Kind))))}
	if !slices.Contains([]Kind{"", Good, Unusual, Broken, Skipped}, r.Kind) {
		return Record{}, errors.New("its kind is none of good, unusual, broken and skipped")
	}
	r.Record = snapshot.Record{Offset: *l.Offset, Time: time.UnixMilli(l.Timestamp), Key: l.Key.bytes, Value: l.Value.bytes}
	for _, h := range l.Headers {
		r.Headers = append(r.Headers, snapshot.Header(h))
	}
	return r, nil
}
