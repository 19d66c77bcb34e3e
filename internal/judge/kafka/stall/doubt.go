package stall

// readingsToBelieve is how many alike in a row are not odd.
const readingsToBelieve = 2

// doubt keeps one odd reading from being believed: a former leader or coordinator may have answered.
type doubt struct{ raised bool }

// holdsBack takes in whether this poll's reading is odd, and reports whether to leave it out. The second in a row is believed.
func (d *doubt) holdsBack(odd bool) bool {
	d.raised = odd && !d.raised
	return d.raised
}
