package kafka

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// The groups in which replay keeps its progress are read in the same requests as all others, whatever the filter.
// Only their metadata reaches the snapshot.

func isReplayGroup(name string) bool { return strings.HasPrefix(name, snapshot.ReplayGroupPrefix) }

func (g *group) takeReplayCommits(answer kmsg.OffsetFetchResponseGroupTopic) {
	for _, part := range answer.Partitions {
		if part.ErrorCode != 0 {
			g.commitsErr = kerr.ErrorForCode(part.ErrorCode)
		} else if part.Offset >= 0 && part.Metadata != nil {
			if g.replayCommits == nil {
				g.replayCommits = map[string][]snapshot.ReplayCommit{}
			}
			g.replayCommits[answer.Topic] = append(g.replayCommits[answer.Topic], snapshot.ReplayCommit{Group: g.Name, Partition: part.Partition, Metadata: *part.Metadata})
		}
	}
}

func (p *poll) addReplayGroup(g *group) {
	if g.commitsErr != nil && !p.snap.ReplaysUnread {
		problem := answerProblem("which dead letters were replayed", g.commitsErr, "grant Describe on the groups whose names start with "+snapshot.ReplayGroupPrefix)
		problem.Optional = true
		p.report(problem)
	}
	p.snap.ReplaysUnread = p.snap.ReplaysUnread || g.commitsErr != nil || !g.commitsRead
	for topic, commits := range g.replayCommits {
		if p.snap.Replays == nil {
			p.snap.Replays = map[string][]snapshot.ReplayCommit{}
		}
		p.snap.Replays[topic] = append(p.snap.Replays[topic], commits...)
	}
}
