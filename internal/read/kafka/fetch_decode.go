package kafka

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// These size a job's list of records beforehand.
const leastRecordBytes, usualRecords = 7, 256

// decode gives a job the records of an answer that a read-committed consumer would get, and charges the budget.
func (run *fetchRun) decode(job *fetchJob, part *kmsg.FetchResponseTopicPartition) {
	run.receiveLeft.Add(-int64(len(part.RecordBatches)))
	if run.openLeft.Load() > 0 {
		run.open(job, part)
	}
	if run.countRest && run.openLeft.Load() <= 0 && !job.done() {
		job.out.Next = scanAnswer(part, job.rest(), nil, func(batch snapshot.Scanned) bool {
			if !batch.Aborted {
				job.out.Unopened += min(batch.LastOffset+1, job.Until) - batch.Offset
			}
			return true
		}).Next
	}
}

func (j *fetchJob) rest() snapshot.Fetch { return snapshot.Fetch{From: j.out.Next, Until: j.Until} }

func (run *fetchRun) open(job *fetchJob, part *kmsg.FetchResponseTopicPartition) {
	before := len(job.out.Records)
	keptBytes := func() int64 { return int64(len(job.out.Records)-before) * recordOverhead }
	wantsMore := func() bool { return !job.full() && keptBytes() < run.openLeft.Load() }
	stoppedAt := int64(-1)
	if job.MaxRecords == 0 {
		job.out.Records = slices.Grow(job.out.Records, int(min(job.Until-job.out.Next, int64(len(part.RecordBatches))/leastRecordBytes, usualRecords)))
	}
	end := run.openAnswer(part, job.rest(), func(record snapshot.Scanned) bool {
		switch {
		case record.Aborted:
		case record.Damage == snapshot.Intact:
			job.out.Records, job.out.RecordsUntil = append(job.out.Records, run.keep(record.Record)), record.BatchUntil
		default:
			job.damage = cmp.Or(job.damage, damageProblem(job.Topic, record))
			for offset := record.Offset; offset < min(record.LastOffset+1, job.Until); offset++ {
				if !wantsMore() {
					stoppedAt = offset
					break
				}
				job.out.Records = append(job.out.Records, snapshot.Record{Offset: offset})
			}
		}
		return stoppedAt < 0 && wantsMore()
	})
	if job.out.Next = end.Next; stoppedAt >= 0 {
		job.out.Next = stoppedAt
	}
	run.openLeft.Add(-max(int64(end.Bytes), keptBytes()))
}

func damageProblem(topic string, damaged snapshot.Scanned) *snapshot.Problem {
	why := "cannot be decoded"
	switch damaged.Damage {
	case snapshot.FailedChecksum:
		why = "fails its checksum"
	case snapshot.OverLimit:
		why = fmt.Sprintf("is over %d MiB once decompressed, or has a record with over %d headers", maxBatchBytes>>20, maxScannedHeaders)
	}
	return recordsProblem(topic, fmt.Errorf("the batch at offset %d %s", damaged.Offset, why))
}

// KeepForProbe keeps a record's offset and time, and its last few short headers, such as a retry's due time.
func KeepForProbe(record snapshot.Record) snapshot.Record {
	const maxHeaders, maxHeaderBytes = 64, 128
	kept := snapshot.Record{Offset: record.Offset, Time: record.Time}
	for _, h := range record.Headers {
		if len(h.Name)+len(h.Value) <= maxHeaderBytes {
			kept.Headers = append(kept.Headers, snapshot.Header{Name: h.Name, Value: bytes.Clone(h.Value)})
		}
	}
	kept.Headers = slices.Clone(kept.Headers[max(0, len(kept.Headers)-maxHeaders):])
	return kept
}
