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
	if after := waiting[1:min(len(waiting), 1+standIns)]; !opensAlike(waiting) {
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

// opensAlike reports whether the first records agree. They are then the norm, however many of another kind follow.
func opensAlike(records []snapshot.Record) bool {
	for i := 1; i < min(len(records), enoughExamples); i++ {
		if len(learn(records[i:i+1], records).compare(records[0], "")) > 0 {
			return false
		}
	}
	return true
}

// partialMisfit says how a record departs from a part of those before it, if that is serious. The last few
// show an old format that has come back, and the older half a second poison record after the first was skipped.
func partialMisfit(before []snapshot.Record, r snapshot.Record) (sentence string) {
	if len(before) <= enoughExamples {
		return ""
	}
	for _, part := range []struct {
		records []snapshot.Record
		where   string
	}{
		{before[max(0, len(before)-firstSpan):], "just before it"},
		{before[:max(enoughExamples, len(before)/2)], "further back"},
	} {
		for _, d := range learn(part.records, []snapshot.Record{r}).compare(r, part.where) {
			if !d.mild {
				return d.sentence
			}
		}
	}
	return ""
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
