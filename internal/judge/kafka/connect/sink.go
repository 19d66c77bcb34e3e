package connect

import (
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// MayBeSink reports whether a group's name or its members suggest a connector.
func MayBeSink(g snapshot.Group) bool {
	return strings.HasPrefix(g.Name, groupPrefix) || framework.SinkOf(&g) != ""
}

// FailedSink is the rest of a poll after Topics, for a command that asks about one group. It returns the connector
// that reads with that group if it has failed, and leaves the snapshot as it is. fetch must keep records by Condense.
func (f *Follower) FailedSink(snap snapshot.Kafka, group string, fetch func([]snapshot.Fetch) []snapshot.Fetched) (_ *Connector, allRead bool) {
	snap.Groups = slices.Clone(snap.Groups)
	for i := range snap.Groups {
		snap.Groups[i].Topics = nil
	}
	f.TakeLooks(&snap, fetch(f.Looks(&snap)))
	verdicts := f.Judge(&snap, fetch(f.Fetches(&snap)))
	for _, c := range verdicts.Connectors {
		if c.Group == group && c.State == snapshot.ConnectorFailed {
			return &c, true
		}
	}
	return nil, verdicts.Complete && len(f.found) > 0
}
