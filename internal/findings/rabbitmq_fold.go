package findings

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// mostOfAMildKind is how many info findings of one kind are listed one by one.
const mostOfAMildKind = 5

// foldMild makes one finding of many info findings on queues that have the same title, such as those of 1,500 empty error queues.
// It keeps the first queue's subject, evidence and command as the example.
func foldMild(found []Finding) []Finding {
	counts := map[string]int{}
	for _, f := range found {
		if f.Severity == Info && f.Queue != "" {
			counts[f.Title]++
		}
	}
	var kept []Finding
	folded := map[string]bool{}
	for _, f := range found {
		switch count := counts[f.Title]; {
		case f.Severity != Info || f.Queue == "" || count <= mostOfAMildKind:
			kept = append(kept, f)
		case !folded[f.Title]:
			folded[f.Title] = true
			f.Title = fmt.Sprintf("%s (%s queues)", f.Title, humanize.Comma(int64(count)))
			f.Evidence += fmt.Sprintf(" %s more queues have the same finding.", humanize.Comma(int64(count-1)))
			kept = append(kept, f)
		}
	}
	return kept
}
