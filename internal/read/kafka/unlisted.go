package kafka

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// A listing that lacks a group does not prove that the group is gone. While a broker stops or starts, no broker
// lists its groups and none gives an error; and Azure Event Hubs never lists a group without members.
// So the reader remembers its groups, and asks for the unlisted ones by name.

const (
	// forgetUnconfirmedAfter bounds how long a group is asked for that no coordinator will speak about.
	forgetUnconfirmedAfter = 24 * time.Hour
	// maxRefusals is how many polls in a row must be refused a group before its ACL counts as withdrawn.
	maxRefusals = 3
)

// knownGroup is what the reader remembers of a group between polls.
type knownGroup struct {
	kind        string
	coordinator int32
	readAt      time.Time
	hasTopics   bool
	refusals    int
}

// unlistedGroups returns the types, by name, of the groups that no broker has listed in this poll
// although an earlier poll read them, or although always_on spells out their names.
// listed holds some of the listed groups, and only spares those the slower search in the snapshot.
func (p *poll) unlistedGroups(listed map[string]*group) map[string]string {
	unlisted := map[string]string{}
	for _, wanted := range p.alwaysOnPatterns() {
		if name, isName := wanted.Literal(); isName && p.cfg.Groups.Allows(name) && !p.snap.HasGroup(name) {
			unlisted[name] = snapshot.ClassicGroup
		}
	}
	for name, known := range p.knownGroups {
		if listed[name] == nil && !p.snap.HasGroup(name) {
			unlisted[name] = known.kind
		}
	}
	return unlisted
}

// groupsByName returns the unlisted groups for one broker to answer about, except those that it has listed since.
func groupsByName(b *broker, unlisted map[string]string, listed []string) []*group {
	unlisted = maps.Clone(unlisted)
	for _, name := range listed {
		delete(unlisted, name)
	}
	var groups []*group
	for name, kind := range unlisted {
		groups = append(groups, &group{Group: snapshot.Group{Name: name, Type: kind}, broker: b, askedByName: true})
	}
	return groups
}

// settleUnlisted keeps the groups that were asked for by name and turned out to exist, and drops the others.
// A remembered group that is neither read nor confirmed to be gone makes the poll incomplete.
func (p *poll) settleUnlisted(groups map[string]*group) {
	var found []string
	unconfirmed := false
	for name, g := range groups {
		if !g.askedByName {
			continue
		}
		known := p.knownGroups[name]
		switch {
		case g.commitsRead && (g.anyCommit || len(g.Members) > 0):
			if !g.Described && g.describeErr == nil {
				g.Described, g.State = true, snapshot.EmptyState
			}
			found = append(found, name)
		case known == nil, g.commitsRead && g.describeErr == nil, known.refusals >= maxRefusals:
			delete(groups, name)
			delete(p.knownGroups, name)
		default:
			if errors.Is(g.commitsErr, kerr.GroupAuthorizationFailed) {
				known.refusals++
			}
			delete(groups, name)
			unconfirmed = true
		}
	}
	p.snap.GroupNames = append(p.snap.GroupNames, found...)
	slices.Sort(p.snap.GroupNames)
	p.snap.GroupNames = slices.Compact(p.snap.GroupNames)

	// If a broker has failed, that is the problem to name.
	if unconfirmed && p.snap.AllGroups {
		p.snap.AllGroups = false
		p.report(snapshot.Problem{
			Kind: snapshot.Unavailable, What: "some groups",
			Cause: "no broker lists them any more, and no coordinator has confirmed that they are gone",
		})
	}
}

func (p *poll) remember(groups map[string]*group) {
	for name, g := range groups {
		if g.commitsRead && !g.unjudged {
			known := p.knownGroups[name]
			if known == nil {
				known = &knownGroup{}
				p.knownGroups[name] = known
			}
			*known = knownGroup{kind: g.Type, coordinator: g.broker.id, readAt: p.snap.Started, hasTopics: len(g.Topics) > 0}
		}
	}
	maps.DeleteFunc(p.knownGroups, func(_ string, known *knownGroup) bool {
		return p.snap.Started.Sub(known.readAt) > forgetUnconfirmedAfter
	})
}
