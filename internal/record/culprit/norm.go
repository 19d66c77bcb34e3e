package culprit

import (
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// These limits bound the memory of a norm, and of learning it.
const (
	maxSlots        = 3000
	maxLearnedNodes = 500_000
	bytesPerNode    = 32 // what a decompressed value counts for
	maxNameBytes    = 128
	maxKnownSchemas = 100
)

// A norm is what is normal in a partition, as learned from up to MaxEarlier of its records.
type norm struct {
	records             int
	value, key, headers *slot
	schemas             registries
	codecs              map[string]*trait
	// The records' timestamps lie between earliest and latest, except for a few at each end.
	earliest, latest time.Time
	untimed          int      // the records without a timestamp
	largest          int      // the size of the second largest value, so that one freak does not set the norm
	looselyTyped     int      // the fields that have several types for no visible reason
	keys             keyTrail // of the learned records
	// ownRecords is true if the waiting records themselves were learned, for lack of earlier ones.
	ownRecords bool
	visits     int
}

type recordTrees struct{ value, key, headers payload.Node }

// An occurrence is the content of one slot in one learned record.
type occurrence struct {
	record int
	node   *payload.Node
}

// column is all that the learned records have in one slot.
type column struct {
	slot        *slot
	occurrences []occurrence
}

// learner builds a norm one column at a time, because only a whole column tells
// how to read its bytes, or whether its objects are maps.
type learner struct {
	*norm
	queue     []column // shallow slots first, so that a limit cuts off only the deepest
	slots     []*slot
	nodesLeft int
	// typesOnly leaves out what the strings and numbers hold.
	typesOnly bool
}

func learn(records []snapshot.Scanned, schemas registries, ownRecords bool) *norm {
	l := learner{norm: &norm{records: len(records), schemas: schemas, ownRecords: ownRecords}}
	l.learnSlots(func(i int) *snapshot.Record { return &records[i].Record })
	l.learnEnvelope(records)
	l.learnKinds(l.slots)
	return l.norm
}

// learnTypes returns a norm that has only the records' paths and types. No record can be compared with it.
func learnTypes(records []snapshot.Record, schemas registries) *norm {
	l := learner{norm: &norm{records: len(records), schemas: schemas}, typesOnly: true}
	l.learnSlots(func(i int) *snapshot.Record { return &records[i] })
	return l.norm
}

func (l *learner) learnSlots(record func(index int) *snapshot.Record) {
	count := l.records
	parts, takeBack := scratchTrees.lend(count)
	defer takeBack()
	roots, takeBack := scratchOccurrences.lend(3 * count)
	defer takeBack()
	values, keys, headers := roots[:count], roots[count:2*count], roots[2*count:]
	for i := range count {
		p := &parts[i]
		p.value, p.key, p.headers = l.split(*record(i))
		values[i], keys[i], headers[i] = occurrence{i, &p.value}, occurrence{i, &p.key}, occurrence{i, &p.headers}
	}
	l.value, l.key, l.headers = l.add(&slot{part: valuePart}, values), l.add(&slot{part: keyPart}, keys), l.add(&slot{part: headerPart}, headers)
	for l.nodesLeft = maxLearnedNodes; len(l.queue) > 0; {
		next := l.queue[0]
		l.queue[0], l.queue = column{}, l.queue[1:]
		l.learnColumn(next)
	}
}

// split returns the three parts of a record as trees. The headers are the fields of one object.
func (n *norm) split(record snapshot.Record) (value, key, headers payload.Node) {
	value, key = payload.Node{Kind: payload.Bytes, Data: record.Value}, payload.Node{Kind: payload.Bytes, Data: record.Key}
	headers.Kind = payload.Object
	for _, header := range record.Headers {
		if header.Name == "__value_schema_id" && frameByHeader(&value, header, n.schemas.value) ||
			header.Name == "__key_schema_id" && frameByHeader(&key, header, n.schemas.key) {
			continue
		}
		if headers.Partial = len(headers.Children) == payload.MaxElements; !headers.Partial {
			headers.Children = append(headers.Children, payload.Node{Name: header.Name, Kind: payload.Bytes, Data: header.Value})
		}
	}
	return value, key, headers
}

// frameByHeader reads a part by the schema that a header names, and reports whether it could.
func frameByHeader(part *payload.Node, header snapshot.Header, schemas payload.Schemas) bool {
	if part.Kind != payload.Bytes {
		return false
	}
	framed, ok := payload.HeaderFrame(header.Value, part.Data, schemas)
	if ok {
		*part = framed
	}
	return ok
}

func (l *learner) add(s *slot, occurrences []occurrence) *slot {
	if s.parent != nil {
		if s.part = s.parent.part; len(l.slots) >= maxSlots {
			s.parent.cutShort = true
			return nil
		}
	}
	l.slots, l.queue = append(l.slots, s), append(l.queue, column{s, occurrences})
	return s
}

func (l *learner) learnColumn(c column) {
	s := c.slot
	var objects, elements []occurrence
	decoded := l.decode(c)
	for at, o := range decoded {
		kind := o.node.Kind
		s.reached, s.kinds[kind] = s.reached.with(o.record), s.kinds[kind].with(o.record)
		if isContent(kind) {
			s.filled = s.filled.with(o.record)
		}
		if !l.typesOnly {
			s.scalars.learn(o)
		}
		if kind == payload.Framed {
			s.learnSchema(o)
		}
		if kind.HasFields() {
			objects = append(slices.Grow(objects, len(decoded)-at), o)
		} else {
			for i := range o.node.Children {
				elements = append(elements, occurrence{o.record, &o.node.Children[i]})
			}
		}
	}
	s.scalars.settle(s)
	if len(elements) > 0 {
		s.elements = l.add(&slot{parent: s, role: element}, elements)
	}
	l.learnFields(s, objects)
}

// decode reads the column's bytes. Once it has used half of the nodes that are left, it leaves the older records out.
func (l *learner) decode(c column) []occurrence {
	var unread [][]byte
	for i, o := range c.occurrences {
		if o.node.Kind == payload.Bytes {
			unread = append(slices.Grow(unread, len(c.occurrences)-i), o.node.Data)
		}
	}
	switch {
	case len(unread) == 0:
		return c.occurrences
	case c.slot.role == whole:
		c.slot.reading = payload.ChooseWholeReading(unread, l.schemas.of(c.slot.part))
	case c.slot.role == frameBody:
		c.slot.reading = payload.ChooseBodyReading(unread)
	default:
		c.slot.reading = payload.ChooseReading(unread, l.schemas.of(c.slot.part))
	}
	floor := l.nodesLeft / 2
	for i, o := range slices.Backward(c.occurrences) {
		if l.nodesLeft < floor {
			return c.occurrences[i+1:]
		}
		if o.node.Kind == payload.Bytes {
			*o.node = c.slot.reading.Decode(o.node.Data)
			l.nodesLeft -= o.node.Count() - 1 + o.node.UnpackedBytes()/bytesPerNode
		}
	}
	return c.occurrences
}

func (l *learner) learnFields(s *slot, objects []occurrence) {
	byName := map[string][]occurrence{}
	for _, o := range objects {
		s.declaredMap = s.declaredMap || o.node.IsMap
		for i := range o.node.Children {
			child := &o.node.Children[i]
			byName[child.Name] = append(byName[child.Name], occurrence{o.record, child})
		}
	}
	s.isMap = isMap(byName, len(objects))
	var entries []occurrence
	s.fields, s.stems = map[string]*slot{}, map[string]*slot{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if s.isMap && isRareName(byName[name], len(objects)) || looksLikeData(name) {
			entries = append(entries, byName[name]...)
		} else if child := l.add(&slot{parent: s, name: name, role: fieldRole(s, name)}, byName[name]); child != nil {
			s.fields[name], s.stems[stem(name)], s.ordered = child, child, append(s.ordered, child)
		}
	}
	if len(entries) > 0 {
		slices.SortStableFunc(entries, func(a, b occurrence) int { return a.record - b.record })
		s.entries = l.add(&slot{parent: s, role: mapEntry}, entries)
	}
	for _, o := range objects {
		for lacking := range l.lacking(s, o.node) {
			lacking.reached, lacking.kinds[payload.Absent] = lacking.reached.with(o.record), lacking.kinds[payload.Absent].with(o.record)
		}
	}
}

func fieldRole(parent *slot, name string) role {
	switch {
	case parent.kinds[payload.Compressed] != nil && name == payload.ContentField:
		return unpacked
	case parent.kinds[payload.Framed] != nil && name == payload.BodyField:
		return frameBody
	case parent.kinds[payload.Framed] != nil && name == payload.SchemaField:
		return frameID
	default:
		return field
	}
}

// lacking yields the known fields that an object does not have.
func (n *norm) lacking(s *slot, object *payload.Node) func(yield func(*slot) bool) {
	return func(yield func(*slot) bool) {
		if object.Partial {
			return
		}
		n.visits++
		visit := n.visits
		for i := range object.Children {
			if known := s.fields[object.Children[i].Name]; known != nil {
				known.lastVisit = visit
			}
		}
		for _, known := range s.ordered {
			if known.lastVisit != visit && !yield(known) {
				return
			}
		}
	}
}

var dataPattern = regexp.MustCompile(`^[\d+/-]|.@|^[^#].*\d{4}|[\da-f]{12}`)

// looksLikeData is true for what few programmers call a field: an address, a date, an ID.
func looksLikeData(name string) bool {
	return len(name) > maxNameBytes || dataPattern.MatchString(name)
}

func isRareName(occurrences []occurrence, objects int) bool {
	return len(occurrences) == 1 || len(occurrences)*20 < objects
}

// isMap reports whether most of an object's names are rare, as customer IDs are. Its common names are fields all the same.
func isMap(byName map[string][]occurrence, objects int) bool {
	rare := 0
	for _, occurrences := range byName {
		if isRareName(occurrences, objects) {
			rare++
		}
	}
	return objects > 2 && rare >= min(objects, 20) && rare*4 >= len(byName)*3
}

func (n *norm) learnEnvelope(records []snapshot.Scanned) {
	times, sizes := make([]time.Time, 0, len(records)), make([]int, 1, 1+len(records))
	n.codecs = map[string]*trait{}
	for i, record := range records {
		n.keys.repeats(record.Key)
		n.codecs[record.Codec] = n.codecs[record.Codec].with(i)
		if sizes = append(sizes, len(record.Value)); record.Time.UnixMilli() < 0 {
			n.untimed++
		} else {
			times = append(times, record.Time)
		}
	}
	if slices.SortFunc(times, time.Time.Compare); len(times) > 0 {
		n.earliest, n.latest = times[len(times)/50], times[len(times)-1-len(times)/50]
	}
	slices.Sort(sizes)
	n.largest = sizes[max(len(records)-1, min(len(records), 1))]
}
