package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/report"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Write explains each partition of the target in which a record waits, and ends with the steps.
// It holds one partition's records at a time. A partition that fails costs only itself, unless its broker is gone.
func (e *Explanation) Write(ctx context.Context, snap *snapshot.Kafka, read ReadRecords) error {
	g, err := e.group(snap)
	if err != nil {
		return err
	}
	places, err := e.places(snap, g)
	if err != nil {
		return err
	}
	e.say("Group %q is %s, with %s.", g.Name, cmp.Or(g.State, "in an unknown state"), members(g))

	var failures []error
	drained := 0
	for _, p := range places {
		waits, err := e.visit(ctx, read, p)
		if err == nil && !waits {
			drained++
		}
		if err != nil && !slices.Contains(failures, err) {
			failures = append(failures, err)
		}
		if failed, ok := errors.AsType[readError](err); ctx.Err() != nil || ok && (failed.Kind == snapshot.Timeout || failed.Kind == snapshot.Unreachable) {
			return errors.Join(failures...)
		}
	}
	switch {
	case drained == len(places) && !snap.Complete() && (e.Topic == "" || drained == 0):
		return fmt.Errorf("cannot tell whether anything is waiting: the %s that could be read may not be all", report.Count(drained, "partition"))
	case drained == len(places):
		e.say("Nothing is waiting for it (looked at %s).", report.Count(drained, "partition"))
	case drained > 0:
		e.say("")
		e.say("Nothing is waiting in %s.", report.Count(drained, "other partition"))
	}
	e.conclude()
	return errors.Join(append(failures, e.steps())...)
}

func members(g *snapshot.Group) string {
	if !g.Described {
		return "members that could not be read"
	}
	return report.Count(len(g.Members), "member")
}

// visit explains one partition, and reports whether a record waits in it.
func (e *Explanation) visit(ctx context.Context, read ReadRecords, p place) (waits bool, _ error) {
	if p.Unread || !p.log.Read {
		return false, unreadOffsets(p.topic, p.Partition)
	}
	w, err := readWindow(ctx, read, p, e.Offset)
	switch {
	case err != nil || len(w.Waiting) > 0:
		e.say("")
		e.say("%s.", p)
		if err != nil {
			e.say("  Its records could not be read.")
			return false, err
		}
		e.say("")
		return true, e.examine(ctx, w)
	case p.log.Stable < p.log.End && p.from() < p.log.End:
		e.say("%s.", p)
		openTransactionIn(e.Brokers, p.topic, p.Partition, p.log).write(lineWriter{e.Out})
	case p.from() < p.log.End:
		e.say("%s. The lag is only transaction markers, aborted records or compacted offsets.", p)
	case p.Committed && p.Commit != p.log.End:
		e.say("%s.", p)
	}
	return false, nil
}

func unreadOffsets(topic string, partition int32) error {
	return fmt.Errorf("the offsets of topic %q, partition %d could not be read", topic, partition)
}

func (p place) String() string {
	var commit, owner string
	switch {
	case !p.Committed:
		commit = fmt.Sprintf("no commit, so counting from the log start at %d", p.log.Start)
	case p.Commit < p.log.Start:
		commit = fmt.Sprintf("committed offset %d, but the log now starts at %d", p.Commit, p.log.Start)
	default:
		commit = fmt.Sprintf("committed offset %d", p.Commit)
	}
	if p.Owner != nil {
		owner = fmt.Sprintf(", held by %q at %s", p.Owner.ClientID, p.Owner.ClientHost)
	}
	return fmt.Sprintf("Topic %q, partition %d: %s, log end %d, lag %d%s", p.topic, p.Partition, commit, p.log.End, max(0, p.log.End-p.from()), owner)
}
