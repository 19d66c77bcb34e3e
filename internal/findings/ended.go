package findings

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// endSeenWithin is the time, at the default poll interval, within which an end counts as seen when it happened.
const endSeenWithin = time.Minute

// end remembers a finding whose subject was read, and no longer has it.
func (s *Source) end(f Finding) {
	if f.course.doubted {
		s.loseSightOf(f, s.Health.At, "The exporter's settings were changed, and it has not found it since.")
		return
	}
	if s.isGone(f.Subject) {
		s.loseSightOf(f, s.Health.At, "What it was about is gone from the broker.")
		return
	}
	switch g := s.groupTopic(f.Subject); {
	case f.Ending != "":
	case f.Connector != "":
		f.Ending, f.EndUnseen = connector{Connector: *s.connector(f.Connector)}.ending()
	case f.Alert == alerts.KafkaPayloadChanged.Name:
		f.Ending, f.EndUnseen = s.payloadEnding(&f)
	case g != nil && f.Offset != nil && f.Cause != "":
		f.Ending, f.EndUnseen = g.ending(&f)
	case g != nil && f.Alert == alerts.KafkaRecordsExpiring.Name && (g.topic.Idle || g.topic.Abandoned):
		f.Ending, f.EndUnseen = "The group had been away from the topic for too long to count. Its records were still unread.", true
	case g != nil && f.Alert == alerts.KafkaRecordsExpiring.Name:
		if f.Ending = "The group read on, or the retention was extended."; g.topic.LossAt.After(f.course.opened) {
			f.Ending = deletedUnread
		}
	case f.Alert == alerts.KafkaDeadLettersUnhandled.Name:
		f.Ending, f.EndUnseen = "The topic is gone, or no longer watched. Its dead letters were never handled.", true
	case f.Cause != "":
		f.Ending, f.EndUnseen = queue{s.queue(f.Subject)}.ending()
	default:
		f.Ending = "The exporter no longer finds it."
	}
	if last := cmp.Or(f.SeenAt, f.course.confirmed); s.Health.At.Sub(last) > s.cluster(nil).window(endSeenWithin) {
		f.Ending += " It was last seen at " + minute(last) + "."
	}
	s.remember(f, s.Health.At)
}

func (s *Source) isGone(subject Subject) bool {
	switch {
	case subject.Connector != "":
		return s.connector(subject.Connector) == nil
	case subject.Group != "":
		return s.groupTopic(subject) == nil
	default:
		return subject.Queue != "" && s.queue(subject) == nil
	}
}

// loseSightOf remembers a finding that is closed although nobody saw its trouble end.
func (s *Source) loseSightOf(f Finding, now time.Time, why string) {
	f.Ending, f.EndUnseen = why, true
	s.remember(f, now)
}

func (s *Source) remember(f Finding, now time.Time) {
	if f.Severity != Info {
		f.Ended, f.SeenAt, f.History = now, time.Time{}, History{}
		s.Ended = append(s.Ended, f)
	}
}

// trimEnded keeps MaxEnded findings. Tickets go first, so that one which comes and goes pushes out no page.
func (s *Source) trimEnded() {
	surplus := len(s.Ended) - MaxEnded
	s.Ended = slices.DeleteFunc(s.Ended, func(f Finding) bool {
		if surplus <= 0 || f.Severity == Critical {
			return false
		}
		surplus--
		return true
	})
	s.Ended = s.Ended[max(0, surplus):]
}

// groupTopic returns nil unless the poll has a verdict on the subject's group in its topic.
func (s *Source) groupTopic(subject Subject) *groupTopic {
	if group := s.group(subject.Group); group != nil {
		if topic := topicOf(group, subject.Topic); topic != nil {
			return &groupTopic{group, topic}
		}
	}
	return nil
}

// ending says what has become of the partition of a stall's finding. unseen is set if the same records still wait.
func (g groupTopic) ending(f *Finding) (words string, unseen bool) {
	i := slices.IndexFunc(g.topic.Partitions, func(p stall.Partition) bool { return p.Index == *f.Partition })
	if i < 0 && len(g.topic.Partitions) == g.topic.Watched {
		return "The group's commit in that partition was deleted.", true
	} else if i < 0 {
		return "Records no longer wait there.", false
	}
	switch p := g.topic.Partitions[i]; {
	case g.group.Connector == snapshot.ConnectorFailed:
		return "Its connector had failed, and it went on as " + alerts.KafkaConnectorFailed.Name + ".", true
	case p.Offset == *f.Offset && p.Stalled() && p.Stall.Cause != stall.Slow:
		return fmt.Sprintf("The records still waited, and it went on as %s.", alertOf(p.Stall.Cause).Name), true
	case p.Offset == *f.Offset && g.topic.Abandoned:
		return "The group no longer subscribes to the topic.", false
	case p.Offset == *f.Offset && g.topic.ReplacedBy != "":
		return fmt.Sprintf("Group %q took the topic over.", g.topic.ReplacedBy), false
	case p.Offset == *f.Offset:
		return "The commit had not moved, but the group had a consumer again, or the wait no longer counted.", true
	case !p.Committed || p.Commit < p.Offset:
		return "Retention deleted the records that waited. The group never read them.", false
	case f.HoldsCulprit() && p.Commit > f.Culprit.Offset && g.group.Described && g.group.Members == 0 && !g.topic.Outlook.Memberless:
		return fmt.Sprintf("The commit was moved from %d to %d, past the culprit, while the group had no member, as by a skip.", *f.Offset, p.Commit), false
	case f.HoldsCulprit() && p.Commit > f.Culprit.Offset:
		return fmt.Sprintf("The commit moved from %d to %d, past the culprit. The broker does not say whether that was handled or skipped.", *f.Offset, p.Commit), false
	default:
		return fmt.Sprintf("The commit moved from %d to %d.", *f.Offset, p.Commit), false
	}
}

// ending says what has become of the queue of a stall's finding. unseen is set if its messages still wait.
func (q queue) ending() (words string, unseen bool) {
	switch {
	case q.Verdict == nil || q.Flow == nil:
		return "The exporter no longer finds it.", false
	case q.Stall() != nil && q.Stall().Cause != flow.Slow:
		return "The messages still waited, and it went on under another alert.", true
	case q.Flow.Finished > 0:
		return "Its consumers finished messages again.", false
	case q.Depth.Consumers > 0:
		return "It had a consumer, and the wait ended.", false
	default:
		return "The wait ended with no consumer in sight. The messages may have been parked, purged or dropped.", false
	}
}
