package stall

import (
	"regexp"
	"strings"
)

// Some applications make a new group for each pod or release, such as cache-7d9f8b6c5-x2x4k or billing-v2.
// The old group never runs again, and nobody needs to hear that it has stopped.

// A name was generated if so many of its characters are random, or if it holds a number as long as a timestamp.
// Otherwise it is merely numbered, like shard-1 and tenant-10002.
const leastRandom, leastTimestamp = 5, 10

var (
	nameWord = regexp.MustCompile(`[\pL\pN]+`)
	// varyingWord has a digit, or is a part of a UUID, or is a pod's suffix, for which Kubernetes uses no vowels.
	varyingWord = regexp.MustCompile(`\d|^[a-f]{4}$|^[a-f]{8}$|^[bcdfghjklmnpqrstvwxz]{5,10}$`)
	// chosenWord begins as words do that people choose, such as orders2es and billing2. hexWord rules out a hash that happens to.
	chosenWord = regexp.MustCompile(`^(?:[aeiouy]\pL{2}|\pL[aeiouy]\pL|\pL{2}[aeiouy]|\pL{3}[aeiouy])`)
	hexWord    = regexp.MustCompile(`^[\da-f]+$`)
)

// family is what namesakes have in common.
type family struct {
	stem      string // the words of the name that do not vary
	generated bool
}

func familyOf(name string) family {
	var stem []string
	random, timestamp := 0, false
	for _, word := range nameWord.FindAllString(strings.ToLower(name), -1) {
		switch unnumbered := strings.TrimRight(word, "0123456789"); {
		case unnumbered == "":
			timestamp = timestamp || len(word) >= leastTimestamp
		case !varyingWord.MatchString(word) || chosenWord.MatchString(word) && !hexWord.MatchString(word):
			stem = append(stem, unnumbered)
		default:
			random += len(word)
		}
	}
	return family{strings.Join(stem, "-"), random >= leastRandom || timestamp}
}

// findSuccessors marks the topics of stopped groups that a namesake reads now.
func (h *History) findSuccessors() {
	type reading struct{ stem, topic string }
	stopped := map[reading][]place{}
	for _, p := range h.waiting {
		if !p.group.members.live && p.topic.successor == "" && !p.aliveByHabit() {
			key := reading{p.group.family.stem, p.topic.name}
			if earlier := stopped[key]; len(earlier) == 0 || earlier[len(earlier)-1].topic != p.topic {
				stopped[key] = append(earlier, p)
			}
		}
	}
	if len(stopped) == 0 {
		return
	}
	for _, g := range h.current {
		for _, t := range g.topics {
			if !t.subscribedAt.Equal(h.now.ended) && !t.lastCommit.Equal(h.now.ended) {
				continue
			}
			key, left := reading{g.family.stem, t.name}, []place(nil)
			for _, old := range stopped[key] {
				if g.replaces(old) {
					old.topic.successor = g.seen.Name
				} else {
					left = append(left, old)
				}
			}
			stopped[key] = left
		}
	}
}

// replaces tells a successor from a sibling. Groups that are merely numbered may have run side by side, each with work of its own.
func (g *group) replaces(old place) bool {
	stoppedAt := old.wait().clock.since
	if left := old.group.members.lastLeave; !left.IsZero() {
		stoppedAt = left
	}
	tookOver := g.metAt.After(old.group.metAt) && g.metAt.After(stoppedAt.Add(-quietFactor*old.stallAfter()))
	generated := g.family.generated && old.group.family.generated
	return g != old.group && (tookOver || generated || !old.group.working)
}
