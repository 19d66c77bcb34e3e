package remedy

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Why a dead letter stays.
const (
	onlyAHeader = "only a header names its target, and any publisher can write one. If the target is right, name it with --source, or add --force"
	noOriginal  = "it lacks the key or the value of the record that failed, and that record cannot be read from its topic"
)

// vetting decides whether a dead letter may go where its headers say, and what is to be sent.
type vetting struct {
	run       *recordReplay
	originals *originals
	tracing   *tracing
	// known are the sources that need no proof.
	known []string
	doubts
}

// doubts count what a plan must name.
type doubts struct {
	// unproven counts, for each target, the dead letters that go there on the user's word alone.
	unproven map[string]int
	// headless counts those that are sent without the headers of the record that failed.
	headless int
}

func (r *recordReplay) newVetting(cfg config.Kafka) *vetting {
	return &vetting{
		run: r, originals: newOriginals(cfg), tracing: newTracing(), known: flood.KnownSources(r.from, cfg.DeadLetterSources, &r.snap),
		doubts: doubts{unproven: map[string]int{}},
	}
}

// vet takes a candidate whose record is still the dead letter. It puts the record that failed in its place, or refuses it.
func (v *vetting) vet(ctx context.Context, c *candidate, origin framework.Origin) {
	known := slices.Contains(v.known, origin.Topic)
	isUnsure := origin.Topic == "" && v.run.To == "" || origin.Topic != "" && !known && len(v.known) > 0
	anySource := v.run.Replay
	anySource.Source, anySource.FailedIn = "", ""
	traced := isUnsure && anySource.selects(c.Letter) == Send && v.tracing.offer(c)
	var lacks framework.Lack
	if c.record, lacks = framework.Restore(c.record); traced {
		return
	}
	if origin.Topic == "" || known && lacks == framework.LacksNothing || v.run.judge(*c, 0).Outcome != Send {
		return
	}
	if original, found := v.originalOf(ctx, c.record, lacks, origin); found {
		// A dead letter that only points to a record would match any, so it proves nothing.
		known = known || lacks != framework.LacksAll || v.isShareGroupOf(origin)
		if lacks != framework.LacksNothing {
			c.record.Key, c.record.Value, c.record.Headers, lacks = original.Key, original.Value, original.Headers, framework.LacksNothing
		}
	}
	switch {
	case lacks == framework.LacksAll || lacks == framework.LacksKey:
		c.excluded, c.reason = Refused, noOriginal
		return
	case known:
	case v.run.Force || v.run.Source == origin.Topic:
		v.unproven[origin.Topic]++
	default:
		c.excluded, c.reason = Refused, onlyAHeader
		return
	}
	if lacks == framework.LacksHeaders {
		v.headless++
	}
}

// originalOf returns the record that the headers point to, if it agrees with all that the dead letter has of it.
func (v *vetting) originalOf(ctx context.Context, letter snapshot.Record, lacks framework.Lack, origin framework.Origin) (snapshot.Record, bool) {
	if !origin.HasOffset {
		return snapshot.Record{}, false
	}
	original, found := v.originals.find(ctx, partition{origin.Topic, origin.Partition}, origin.Offset)
	if lacks == framework.LacksAll {
		// A younger record has taken the offset since, as in a topic that was made anew, unless its producer's clock is ahead.
		return original, found && (v.run.Force || !original.Time.After(letter.Time))
	}
	return original, found && bytes.Equal(original.Value, letter.Value) && (lacks == framework.LacksKey || bytes.Equal(original.Key, letter.Key))
}

// isShareGroupOf reports whether the group that the headers name is a share group of their topic.
func (v *vetting) isShareGroupOf(origin framework.Origin) bool {
	return slices.ContainsFunc(v.run.snap.Groups, func(g snapshot.Group) bool {
		return g.Name == origin.Group && g.Type == snapshot.ShareGroup && reads(g, origin.Topic)
	})
}

// note adds the doubts to the plan.
func (v *vetting) note() {
	for _, topic := range slices.Sorted(maps.Keys(v.originals.failed)) {
		v.run.warn("the dead letters could not be compared with their records in topic %q: %v.", topic, v.originals.failed[topic])
	}
	for _, topic := range slices.Sorted(maps.Keys(v.unproven)) {
		notice := v.run.harm
		if v.run.Source == topic {
			notice = v.run.warn
		}
		notice("only a header says that %s failed in topic %q, and any publisher can write one.", phrase.Count(v.unproven[topic], "record"), topic)
	}
	if v.headless > 0 {
		v.run.warn("%s of a share group will lack their headers: the broker does not copy those, and the records that failed cannot be read.", phrase.Count(v.headless, "dead letter"))
	}
}
