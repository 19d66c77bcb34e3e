package remedy

import (
	"context"
	"errors"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// windowBytes is how much is kept after a wanted record, since the next dead letter is often of a record just after it.
	windowBytes    = 512 << 10
	allWindowBytes = 32 << 20
)

// originals reads the records that dead letters are copies of. It has a reader of its own, because one cannot scan inside a scan.
type originals struct {
	cfg     config.Kafka
	cluster *cluster // nil until it is needed
	logs    map[string][]snapshot.Log
	// failed holds why a topic cannot be read. It is not tried again.
	failed  map[string]error
	windows map[partition]*window
	bytes   int
}

// window holds each record from one offset up to another.
type window struct {
	from, until int64
	records     map[int64]snapshot.Record
	bytes       int
}

func newOriginals(cfg config.Kafka) *originals {
	return &originals{cfg: cfg.WithNoGroup(), logs: map[string][]snapshot.Log{}, failed: map[string]error{}, windows: map[partition]*window{}}
}

func (o *originals) close() {
	if o.cluster != nil {
		o.cluster.close()
	}
}

// find reports false if the log has no such record, or cannot be read.
func (o *originals) find(ctx context.Context, p partition, offset int64) (snapshot.Record, bool) {
	if o.failed[p.topic] != nil {
		return snapshot.Record{}, false
	}
	w := o.windows[p]
	if w == nil || offset < w.from || offset >= w.until {
		var err error
		if w, err = o.read(ctx, p, offset); err != nil {
			o.failed[p.topic] = err
			return snapshot.Record{}, false
		}
		if o.bytes += w.bytes; o.bytes > allWindowBytes {
			o.windows, o.bytes = map[partition]*window{}, w.bytes
		}
		if w.bytes > 0 && w.bytes < allWindowBytes {
			o.windows[p] = w
		}
	}
	record, found := w.records[offset]
	return record, found
}

var errWindowFull = errors.New("the window is full")

func (o *originals) read(ctx context.Context, p partition, offset int64) (*window, error) {
	logs, err := o.logsOf(ctx, p.topic)
	if err != nil || int(p.index) >= len(logs) || offset < logs[p.index].Start || offset >= logs[p.index].Stable {
		return &window{}, err
	}
	w := &window{from: offset, until: logs[p.index].Stable, records: map[int64]snapshot.Record{}}
	err = o.cluster.scan(ctx, snapshot.Fetch{Topic: p.topic, Partition: p.index, From: w.from, Until: w.until}, func(record snapshot.Scanned) error {
		size := record.Size()
		if record.Offset > offset && w.bytes+size > windowBytes {
			w.until = record.Offset
			return errWindowFull
		}
		if w.bytes += size; size < windowBytes {
			record.Record = record.Detached()
		}
		if record.Damage == snapshot.Intact && !record.Aborted {
			w.records[record.Offset] = record.Record
		}
		return nil
	})
	if errors.Is(err, errWindowFull) {
		err = nil
	}
	return w, err
}

func (o *originals) logsOf(ctx context.Context, name string) (_ []snapshot.Log, err error) {
	if logs, known := o.logs[name]; known {
		return logs, nil
	}
	if o.cluster == nil {
		if o.cluster, err = openCluster(o.cfg, lastRetentionVersion); err != nil {
			return nil, err
		}
	}
	if err := o.cluster.look(ctx, name); err != nil {
		return nil, err
	}
	topic, err := o.cluster.topic(name)
	if err != nil {
		return nil, err
	}
	o.logs[name] = slices.Clone(topic.Logs)
	return o.logs[name], nil
}
