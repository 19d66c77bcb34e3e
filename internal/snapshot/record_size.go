package snapshot

import (
	"bytes"
	"slices"
)

// Size is about how many bytes of memory a record holds.
func (r Record) Size() int {
	const recordOverhead, headerOverhead = 128, 40
	size := recordOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerOverhead + len(h.Name) + len(h.Value)
	}
	return size
}

// Detached returns a copy of a scanned record that does not keep the memory of its whole batch alive.
func (r Record) Detached() Record {
	r.Key, r.Value, r.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
	for i := range r.Headers {
		r.Headers[i].Value = bytes.Clone(r.Headers[i].Value)
	}
	return r
}
