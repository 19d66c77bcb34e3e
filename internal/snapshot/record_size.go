package snapshot

// Size is about how many bytes of memory a record holds.
func (r Record) Size() int {
	const recordOverhead, headerOverhead = 128, 40
	size := recordOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerOverhead + len(h.Name) + len(h.Value)
	}
	return size
}
