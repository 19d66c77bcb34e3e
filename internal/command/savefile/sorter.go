package savefile

import (
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/record/payload"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// LookBack is how many offsets before the first saved record a Sorter wants to Learn.
const LookBack = culprit.MaxEarlier

// Sorter saves the records that a skip passes in one partition, each with its kind.
type Sorter struct {
	File      *Writer
	Topic     string
	Partition int32
	// Skipped is the offset that the skip is aimed at.
	Skipped int64

	// Good counts the good records that were saved. Unusual and Broken list the offsets of those kinds.
	Good            int64
	Unusual, Broken []int64

	earlier, passed held
	aim             []snapshot.Record // the skipped record, if Aim was given it
}

// Aim takes the skipped record before all others, so that its fault is known from the first of a long run of records. It always returns false.
func (s *Sorter) Aim(record snapshot.Scanned) (more bool) {
	if record.Offset == s.Skipped && record.Damage == snapshot.Intact && record.Size() <= culprit.MaxEarlierBytes {
		s.aim = []snapshot.Record{record.Detached()}
	}
	return false
}

// Learn takes a record from before the commit, which shows what a good one looks like.
func (s *Sorter) Learn(record snapshot.Scanned) {
	if record.Aborted || record.Damage != snapshot.Intact || record.Size() > culprit.MaxEarlierBytes {
		return
	}
	for s.earlier.isFull() {
		s.earlier.dropOldest()
	}
	s.earlier.add(record.Detached())
}

// Add takes the next record to save. Call Flush after the last.
func (s *Sorter) Add(record snapshot.Record) (err error) {
	if s.passed.isFull() {
		err = s.Flush()
	}
	s.passed.add(record)
	return err
}

// Flush adds the records that are held to the file.
func (s *Sorter) Flush() error {
	compared := s.passed.records
	if n := len(compared); n > 0 && compared[n-1].Offset < s.Skipped {
		compared = slices.Concat(compared, s.aim)
	}
	faults := faultsOf(s.earlier.records, compared)
	skipped := faults[s.Skipped]
	for _, record := range s.passed.records {
		saved := Record{Record: record, Topic: s.Topic, Partition: s.Partition}
		switch fault, isOdd := faults[record.Offset]; {
		case record.Offset == s.Skipped:
			saved.Kind = Skipped
		case !isOdd:
			saved.Kind, s.Good = Good, s.Good+1
		// What has stopped the consumer once would stop it again, however well-formed.
		case fault.Broken || fault.Reason == skipped.Reason && fault.Field == skipped.Field:
			saved.Kind, s.Broken = Broken, append(s.Broken, record.Offset)
		default:
			saved.Kind, s.Unusual = Unusual, append(s.Unusual, record.Offset)
		}
		if err := s.File.Add(saved); err != nil {
			return err
		}
	}
	s.passed = held{}
	return nil
}

// faultsOf returns the evidence against the records, by offset.
func faultsOf(earlier, records []snapshot.Record) map[int64]culprit.Evidence {
	faults := map[int64]culprit.Evidence{}
	for _, evidence := range culprit.Broken(earlier, records) {
		faults[evidence.Offset] = evidence
	}
	// A record that does not parse is broken however many like it the group has got past, as long as most do parse.
	var values [][]byte
	for _, record := range slices.Concat(earlier, records) {
		values = append(values, record.Value)
	}
	reading := payload.ChooseReading(values, nil)
	var malformed []int
	for i, value := range values {
		if reading.Decode(value).Kind == payload.Malformed {
			malformed = append(malformed, i-len(earlier))
		}
	}
	for _, i := range malformed {
		if i >= 0 && 2*len(malformed) <= len(values) {
			faults[records[i].Offset] = culprit.Evidence{Reason: culprit.Malformed, Broken: true}
		}
	}
	return faults
}

// held is as many records as the culprit search compares at once.
type held struct {
	records []snapshot.Record
	bytes   int
}

func (h *held) add(r snapshot.Record) {
	h.records, h.bytes = append(h.records, r), h.bytes+r.Size()
}

func (h *held) isFull() bool {
	return len(h.records) >= culprit.MaxEarlier || h.bytes > culprit.MaxEarlierBytes
}

func (h *held) dropOldest() { h.records, h.bytes = h.records[1:], h.bytes-h.records[0].Size() }
