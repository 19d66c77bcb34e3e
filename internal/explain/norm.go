package explain

import (
	"fmt"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	maxDifferences = 20
	// A record stands out by its size when it is past both of these.
	outsizeFactor = 10
	outsizeBytes  = 100 << 10
	// Nobody skips more records than this by hand, so the consumer copes with their kind.
	maxStrays = 5
)

// stray reports whether so few of the usual records are of some kind that they may be poison that somebody skipped.
func stray(count, total int) bool { return count <= maxStrays && count*4 <= total }

// norm is what some good records have in common.
type norm struct {
	keys, values part
	headers      []string // on every record
	largest      int
}

// part is the norm of the keys, or of the values.
type part struct {
	reading
	total     int // without tombstones
	counts    [formats]int
	schemaIDs []int // in the order of their last use
	shape     *shape
}

// learn takes the norm from the usual records. The rest only help to settle how bytes are read.
func learn(usual, rest []snapshot.Record) norm {
	n := norm{
		keys:   learnPart(usual, rest, func(r snapshot.Record) []byte { return r.Key }),
		values: learnPart(usual, rest, func(r snapshot.Record) []byte { return r.Value }),
	}
	for i, r := range usual {
		if i == 0 {
			n.headers = headerNames(r)
		}
		n.headers = slices.DeleteFunc(n.headers, lacks(r))
		n.largest = max(n.largest, len(r.Value))
	}
	return n
}

func learnPart(usual, rest []snapshot.Record, pick func(snapshot.Record) []byte) part {
	column := func(records []snapshot.Record) (all [][]byte) {
		for _, r := range records {
			all = append(all, pick(r))
		}
		return all
	}
	p := part{reading: newReading(column(usual), column(rest))}
	for _, data := range column(usual) {
		f := p.format(data)
		p.counts[f]++
		if f != absent {
			p.total++
		}
		switch f {
		case validJSON:
			p.shape = p.shape.with(decodeJSON(data))
		case framed:
			id := schemaID(data)
			p.schemaIDs = append(slices.DeleteFunc(p.schemaIDs, func(old int) bool { return old == id }), id)
		}
	}
	return p
}

// compare says how a record departs from the norm. neighbours is where the norm came from, such as "before it".
func (n norm) compare(r snapshot.Record, neighbours string) []difference {
	found := n.values.compare(r.Value, "the records "+neighbours)
	if r.Key != nil && n.keys.total > 0 {
		for _, d := range n.keys.compare(r.Key, "the keys "+neighbours) {
			d.sentence = "in the key, " + d.sentence
			found = append(found, d)
		}
	}
	lacking := lacks(r)
	for _, name := range n.headers {
		if lacking(name) {
			found = append(found, difference{sentence: fmt.Sprintf("header %q is missing", name), mild: true})
		}
	}
	if size := len(r.Value); size > max(outsizeBytes, outsizeFactor*n.largest) {
		found = append(found, difference{sentence: fmt.Sprintf("it has %d bytes, and those %s have at most %d", size, neighbours, n.largest), mild: true})
	}
	return found[:min(len(found), maxDifferences)]
}

func (p part) compare(data []byte, others string) []difference {
	switch f := p.format(data); {
	case !p.admits(f):
		return []difference{{sentence: p.contrast(f, data, others)}}
	case f == framed && p.counts[framed] > 0 && !slices.Contains(p.schemaIDs, schemaID(data)):
		from, to := p.schemaIDs[len(p.schemaIDs)-1], schemaID(data)
		return []difference{{sentence: fmt.Sprintf("%s have schema ID %d, and this one has schema ID %d", others, from, to), oldSchema: from, newSchema: to}}
	case f == validJSON:
		var found []difference
		p.shape.compare("", decodeJSON(data), func(d difference) bool {
			if !slices.Contains(found, d) { // each item of an array repeats it
				found = append(found, d)
			}
			return len(found) < maxDifferences
		})
		return found
	default:
		return nil
	}
}

// admits reports whether a format is normal here.
func (p part) admits(f format) bool {
	common := func(f format) bool { return !stray(p.counts[f], p.total) || f == p.commonest() }
	switch {
	case f == absent:
		return p.counts[absent] > 0
	case p.total == 0:
		return true // tombstones alone say nothing of the values
	case f == numeral, f == text, f == brokenJSON:
		return common(f) || common(text) || common(brokenJSON) // a log line may open with a bracket
	case f == number16, f == number32, f == number64:
		return common(f) || common(otherBinary)
	default:
		return common(f)
	}
}

// commonest leaves tombstones aside.
func (p part) commonest() format {
	present := p.counts[empty:]
	return empty + format(slices.Index(present, slices.Max(present)))
}

func (p part) contrast(f format, data []byte, others string) string {
	usual := p.commonest()
	if p.counts[usual] < p.total {
		others = "most of " + others
	}
	was, is := formatNames[usual].many, formatNames[f].one
	if usual == framed {
		was += fmt.Sprintf(" (schema ID %d)", p.schemaIDs[len(p.schemaIDs)-1])
	}
	if f == framed {
		is += fmt.Sprintf(" (schema ID %d)", schemaID(data))
	}
	return fmt.Sprintf("%s are %s, and this one is %s", others, was, is)
}

func headerNames(r snapshot.Record) []string {
	names := make([]string, len(r.Headers))
	for i, h := range r.Headers {
		names[i] = h.Name
	}
	return names
}

// lacks returns a test for whether the record is without a header.
func lacks(r snapshot.Record) func(name string) bool {
	names := slices.Sorted(slices.Values(headerNames(r)))
	return func(name string) bool {
		_, found := slices.BinarySearch(names, name)
		return !found
	}
}
