package kafka

import (
	"fmt"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// checkPatterns names each include or always_on pattern that matches nothing, since a typo would otherwise read as a
// healthy cluster. The poll stays complete: the last match may have been deleted, and that must end its page.
func (p *poll) checkPatterns() {
	unmatched := func(kind string, wanted pattern.Pattern, setting string) {
		p.report(snapshot.Problem{
			Kind: snapshot.Unavailable, What: fmt.Sprintf("%s matching %q", kind, wanted), Cause: "there is none, or the user may not see it",
			Fix: "check the spelling and letter case of this " + setting + " pattern", Optional: true,
		})
	}
	for _, wanted := range p.cfg.Groups.Include {
		if p.snap.AllGroups && !slices.ContainsFunc(p.snap.GroupNames, wanted.Match) {
			unmatched("groups", wanted, "include")
		}
	}
	for _, wanted := range p.alwaysOnPatterns() {
		if p.snap.AllGroups && !slices.ContainsFunc(p.snap.GroupNames, wanted.Match) {
			unmatched("always_on groups", wanted, "always_on")
		}
	}
	for _, wanted := range p.cfg.Topics.Include {
		if p.snap.AllTopics && !slices.ContainsFunc(p.snap.Topics, func(t snapshot.Topic) bool { return wanted.Match(t.Name) }) {
			unmatched("topics", wanted, "include")
		}
	}
}

func (r *Reader) alwaysOnPatterns() []pattern.Pattern {
	var patterns []pattern.Pattern
	for _, o := range r.cfg.Overrides {
		if o.AlwaysOn != nil && *o.AlwaysOn && o.Group.String() != "" {
			patterns = append(patterns, o.Group)
		}
	}
	return patterns
}
