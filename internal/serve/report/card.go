package report

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// partitionsNamed is how many of a group's other partitions a card names. The group's own page has the rest.
const partitionsNamed = 8

// card is one finding, or all of one group's partitions that have the same alert.
type card struct {
	// sourced is the partition that best explains the rest: the one with the culprit, else the one that stalled first.
	sourced
	Others []sourced
	// key is the same at every refresh, whichever partition leads.
	key string
}

// fold makes cards of findings, and keeps their order.
func fold(all []sourced) []card {
	var cards []card
	index := map[string]int{}
	for _, f := range all {
		subject := f.Subject
		if subject.Group != "" && subject.Partition != nil {
			subject = findings.Subject{Group: f.Group}
		}
		key := fmt.Sprint(f.Alert, "/", f.Severity, "/", f.SeenAt.IsZero(), "/", f.Source.Query(subject))
		// Ended findings come latest first, and are one incident if they overlap in time.
		if i, exists := index[key]; exists && f.Partition != nil && (f.Ended.IsZero() || f.Ended.After(cards[i].Since)) {
			cards[i].add(f)
			continue
		}
		index[key] = len(cards)
		cards = append(cards, card{sourced: f, key: fmt.Sprint(key, f.Ended.UnixNano())})
	}
	return cards
}

func (c *card) add(f sourced) {
	if f.Blame() > c.Blame() {
		f, c.sourced = c.sourced, f
	}
	c.Others = append(c.Others, f)
}

// ID is the card's element ID, by which a refresh knows it.
func (c card) ID() string { return elementID("card", c.key) }

func elementID(kind, key string) string {
	hash := fnv.New64a()
	hash.Write([]byte(key))
	return fmt.Sprintf("%s-%x", kind, hash.Sum64())
}

// Named returns the other partitions that the card has room for.
func (c card) Named() []sourced { return c.Others[:min(len(c.Others), partitionsNamed)] }

// GroupAddress is the page that lists all of the card's partitions.
func (c card) GroupAddress() string {
	return "findings/" + c.Alert + "?" + c.Source.Query(findings.Subject{Group: c.Group})
}

// More counts the card's other partitions in words.
func (c card) More() string { return phrase.Count(len(c.Others), "more partition") }

// Blamed names the culprit, or is empty if there is none. It says how the record differs, unless the Story has.
func (f sourced) Blamed() string {
	culprit := f.Culprit
	if culprit == nil {
		return ""
	}
	role := "Culprit"
	if !culprit.IsStrong() {
		role = "Unusual, and maybe innocent"
	}
	where := fmt.Sprintf("%s: offset %d of topic %q, partition %d", role, culprit.Offset, culprit.Topic, culprit.Partition)
	if strings.Contains(f.Story(), culprit.Detail) {
		return where + "."
	}
	return where + ": " + culprit.Detail + "."
}

// Story is the evidence without the sentence that Blamed says again.
func (f sourced) Story() string {
	if f.Culprit == nil {
		return f.Evidence
	}
	return strings.Replace(f.Evidence, " "+findings.CulpritSentence(f.Culprit), "", 1)
}

// Lasted says how long an ended finding was open.
func (f sourced) Lasted() string { return phrase.Spoken(f.Ended.Sub(f.Since)) }

// Owed returns the steps of an ended finding's way out that may still be due. A skip is not: the group has moved on.
func (f sourced) Owed() []findings.Step {
	return slices.DeleteFunc(slices.Clone(f.WayOut), func(step findings.Step) bool { return len(step.Command) < 2 || step.Command[1] != "replay" })
}
