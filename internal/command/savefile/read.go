package savefile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// File is a saved file that has been checked from end to end. People delete, join and reorder its lines.
type File struct {
	path string
	// bad holds each record that any of its lines calls Broken or Skipped.
	bad map[ID]Kind
}

// Open refuses a file that has a bad line anywhere, or no record.
func Open(path string) (*File, error) {
	f := &File{path: path, bad: map[ID]Kind{}}
	empty, last := true, map[place]lastLine{}
	err := readLines(path, func(r Record, bystander bool) error {
		empty = false
		switch known, found := last[r.place()]; {
		case r.Kind == Broken || r.Kind == Skipped:
			f.bad[r.ID()] = r.Kind
		case r.Kind == "" && (!found || r.Offset >= known.offset):
			last[r.place()] = lastLine{r.Offset, r.ID(), bystander}
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case empty:
		return nil, fmt.Errorf("%s holds no record", path)
	case len(last) > 0:
		return f, f.sortUnmarked(last)
	default:
		return f, nil
	}
}

type place struct {
	topic     string
	partition int32
}

func (r Record) place() place { return place{r.Topic, r.Partition} }

// lastLine is a partition's highest offset among the lines with no kind.
type lastLine struct {
	offset    int64
	id        ID
	bystander bool
}

// sortUnmarked finds the bad records among the lines with no kind, which releases up to 9416251 wrote.
// There a partition ends with the record that was skipped. The others have only each other to be compared with.
func (f *File) sortUnmarked(last map[place]lastLine) error {
	for _, l := range last {
		if !l.bystander {
			f.bad[l.id] = Skipped
		}
	}
	var run held
	var of place
	compare := func() {
		faults := faultsOf(nil, run.records)
		for _, record := range run.records {
			if faults[record.Offset].Broken {
				f.bad[Record{Record: record, Topic: of.topic, Partition: of.partition}.ID()] = Broken
			}
		}
		run = held{}
	}
	err := readLines(f.path, func(r Record, _ bool) error {
		if r.Kind != "" || f.bad[r.ID()] != "" {
			return nil
		}
		if r.place() != of || run.isFull() {
			compare()
		}
		of = r.place()
		run.add(r.Record)
		return nil
	})
	compare()
	return err
}

// Each calls visit once for each record, in the order of the lines, and stops at the first error. Every record has a kind.
func (f *File) Each(visit func(Record) error) error {
	seen := map[ID]bool{}
	return readLines(f.path, func(r Record, _ bool) error {
		id := r.ID()
		if seen[id] {
			return nil
		}
		seen[id], r.Kind = true, cmp.Or(f.bad[id], r.Kind, Good)
		return visit(r)
	})
}

// Check refuses a file that does not start with a saved record or message.
func Check(path string) error {
	switch err := readLines(path, func(Record, bool) error { return errFound }); {
	case err == nil:
		return fmt.Errorf("%s holds no record", path)
	case errors.Is(err, errFound), HoldsMessages(path):
		return nil
	default:
		return err
	}
}

// Print writes a saved file as it is.
func Print(path string, to io.Writer) error {
	if err := Check(path); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}

func readLines(path string, visit func(r Record, bystander bool) error) error {
	return DecodeLines(path, line.record, func(r Record, l line) error { return visit(r, l.Bystander) })
}

// DecodeLines takes only a regular file, which can be read again.
func DecodeLines[Line, Item any](path string, parse func(Line) (Item, error), visit func(Item, Line) error) error {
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
		var l Line
		var item Item
		if err = decoder.Decode(&l); err == nil {
			item, err = parse(l)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%s: record %d is not as --save writes it: %w", path, number, err)
		}
		if err := visit(item, l); err != nil {
			return err
		}
	}
}

var errFound = errors.New("found")

// HoldsMessages reports whether a file starts with a RabbitMQ message, and not with a Kafka record.
func HoldsMessages(path string) bool {
	type start struct{ Queue json.RawMessage }
	isMessage := func(l start) (bool, error) { return l.Queue != nil, nil }
	holds := false
	_ = DecodeLines(path, isMessage, func(first bool, _ start) error { holds = first; return errFound }) // whoever reads it names any fault
	return holds
}
