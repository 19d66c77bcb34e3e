package stall

import "time"

// Flink, Spark and any consumer that uses assign() commit without joining their group, which is always empty.
// Only its commits show that such a consumer is there. It is alive until one is overdue, and has then left.

// A commit in an empty group may be a reset by hand, or the work of a member that came and went between two polls.
// So it takes several in a row, and more in a group that has had members.
const commitsToShowMemberless, commitsToShowMigration = 2, 5

// noteCommitAlone counts a poll that found new commits, and no sign of a member.
func (m *membership) noteCommitAlone(now poll) {
	if !m.lastCommitAlone.Equal(now.ended) {
		m.commitsAlone, m.lastCommitAlone = min(m.commitsAlone+1, commitsToShowMigration), now.ended
	}
}

func (m *membership) memberless() bool {
	return m.commitsAlone >= commitsToShowMigration || !m.everLive && m.commitsAlone >= commitsToShowMemberless
}

func (p place) memberless() bool { return p.group.members.memberless() }

// commitDue is how long a healthy consumer leaves records waiting.
func (p place) commitDue() time.Duration {
	const withJitter = 1.25
	return max(p.stallAfter(), time.Duration(withJitter*float64(p.usualPause())))
}

// aliveByHabit reports whether a memberless consumer's next commit is not overdue yet.
func (p place) aliveByHabit() bool { return p.memberless() && p.wait().waited() < p.commitDue() }

// mayYetCommit reports whether a memberless consumer is within its patience, and so does not count as stopped.
func (p place) mayYetCommit() bool { return p.memberless() && p.held() < p.patience() }

// extendReach counts the records that have come before a commit was overdue among those that the consumer may have met.
// Those of the exporter's absence, if this is the first reading since, are taken to have come at an even pace.
func (p place) extendReach(away time.Duration, lastRead int32) {
	share := 1.0
	if away > 0 && lastRead == recalledPoll {
		aliveFor := p.commitDue() - max(0, p.wait().waited()-away)
		share = min(1, aliveFor.Seconds()/away.Seconds())
	} else if !p.aliveByHabit() {
		share = 0
	}
	if before := p.log.before.End; share > 0 {
		p.still.departure.logEnd = before + int64(share*float64(p.log.now.End-before))
	}
}
