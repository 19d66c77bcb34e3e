package explain

import (
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Without records before the commit, this many of the waiting ones set the norm.
const standIns = 10

// oddRecord is a waiting record that departs from the norm.
type oddRecord struct {
	index       int // among the waiting records
	differences []difference
}

// findOdd returns the waiting records that differ, first to last, and the norm that they were held against.
func findOdd(before, waiting []snapshot.Record) (norm, []oddRecord) {
	if len(before) > 0 {
		n := learn(before, waiting)
		return n, n.scan(waiting, 0, "before it")
	}
	// The group has read nothing that is still in the log, so the waiting records must vouch for each other.
	if after := waiting[1:min(len(waiting), 1+standIns)]; len(after) > 0 {
		if n := learn(after, waiting); serious(n.compare(waiting[0], "")) {
			return n, n.scan(waiting, 0, "after it")
		}
	}
	for good := 1; ; good++ {
		n := learn(waiting[:good], waiting[good:])
		if good == min(len(waiting), standIns) || serious(n.compare(waiting[good], "")) {
			return n, n.scan(waiting, good, "before it")
		}
	}
}

func (n norm) scan(waiting []snapshot.Record, from int, neighbours string) []oddRecord {
	var odd []oddRecord
	for i := from; i < len(waiting); i++ {
		if differences := n.compare(waiting[i], neighbours); len(differences) > 0 {
			odd = append(odd, oddRecord{i, differences})
		}
	}
	return odd
}

func serious(differences []difference) bool {
	return slices.ContainsFunc(differences, func(d difference) bool { return !d.mild })
}
