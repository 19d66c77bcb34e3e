package kafka

import (
	"fmt"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// checkIncludes names each include pattern that matches nothing, since a typo would otherwise read as a healthy cluster.
// The poll stays complete: the last match may have been deleted, and that must end its page.
func (p *poll) checkIncludes() {
	unmatched := func(kind string, wanted fmt.Stringer) {
		p.report(snapshot.Problem{
			Kind: snapshot.Unavailable, What: fmt.Sprintf("%s matching %q", kind, wanted), Cause: "there is none, or the user may not see it",
			Fix: "check the spelling and letter case of this include pattern", Optional: true,
		})
	}
	for _, wanted := range p.cfg.Groups.Include {
		if p.snap.AllGroups && !slices.ContainsFunc(p.snap.GroupNames, wanted.Match) {
			unmatched("groups", wanted)
		}
	}
	for _, wanted := range p.cfg.Topics.Include {
		if p.snap.AllTopics && !slices.ContainsFunc(p.snap.Topics, func(t snapshot.Topic) bool { return wanted.Match(t.Name) }) {
			unmatched("topics", wanted)
		}
	}
}
