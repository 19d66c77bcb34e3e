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

const (
	// endSeenWithin is the time, at the default poll interval, within which an end counts as seen when it happened.
	endSeenWithin = time.Minute
	// lossToldFor is how long a ticket stays open to say that its messages were deleted. A resolved notification repeats the last words that a rule saw.
	lossToldFor = 3 * time.Minute
)

// ending is what a poll knows of a finding that its check no longer makes.
type ending struct {
	// unknown is set if the subject was read, but not what this finding rests on. The finding then stands.
	unknown bool
	// words say how it has ended. unseen is set if the trouble itself may not have.
	words  string
	unseen bool
	// loss says how many messages were deleted unhandled, the last of them at lostAt. It is told if that was while the finding was open.
	loss   string
	lostAt time.Time
}

func over(words string) ending      { return ending{words: words} }
func maybeOver(words string) ending { return ending{words: words, unseen: true} }

var noLongerFound = over("The exporter no longer finds it.")

// endingOf asks this poll's verdicts what has become of a finding.
func (s *Source) endingOf(f *Finding) ending {
	switch alert, g := alerts.Named(f.Alert), s.groupTopic(f.Subject); {
	case alert == alerts.KafkaRecordsExpiring && slices.ContainsFunc(s.expiriesOf(f.Subject), hasUnknownDeadline):
		return ending{unknown: true}
	case s.isGone(f.Subject):
		return maybeOver("What it was about is gone from the broker.")
	case f.Connector != "":
		return connector{Connector: *s.connector(f.Connector)}.ending()
	case f.Queue != "" && alert == alerts.RabbitMQDeadLettersUnhandled:
		return queue{s.queue(f.Subject)}.debtEnding()
	case f.Queue != "" && f.Cause != "":
		return queue{s.queue(f.Subject)}.ending()
	case g != nil && f.Offset != nil && f.Cause != "":
		return g.ending(f)
	case g != nil && alert == alerts.KafkaRecordsExpiring:
		return s.expiryEnding(f, g.topic)
	case alert == alerts.KafkaPayloadChanged:
		return s.payloadEnding(f)
	case alert == alerts.KafkaAllRecordsFailing:
		return s.allFailingEnding(f.Topic)
	case alert == alerts.KafkaDeadLettersUnhandled:
		return s.debtEnding(f.Topic)
	default:
		return noLongerFound
	}
}

// end remembers a finding whose subject was read, and no longer has it. It stays open for a while if it has a loss to tell of.
func (s *Source) end(f Finding) {
	now, e := s.Health.At, s.endingOf(&f)
	if e.loss != "" && !e.lostAt.Before(f.course.opened) {
		f.Gist, f.Evidence, f.Figure, f.WayOut, e.words = e.loss, e.loss, Figure{}, nil, e.loss+" "+e.words
		if now.Sub(f.course.confirmed) < s.Settings.window(lossToldFor) {
			f.SeenAt = time.Time{}
			s.open = append(s.open, f)
			return
		}
	}
	switch last := cmp.Or(f.SeenAt, f.course.confirmed); {
	case f.course.doubted:
		e = maybeOver("The exporter's settings were changed, and it has not found it since.")
	case now.Sub(last) > s.Settings.window(endSeenWithin) && !s.isGone(f.Subject):
		e.words += " It was last seen at " + minute(last) + "."
	}
	s.remember(f, now, e)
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

func (s *Source) remember(f Finding, now time.Time, e ending) {
	if f.Severity != Info {
		f.Ended, f.Ending, f.EndUnseen, f.SeenAt, f.History = now, e.words, e.unseen, time.Time{}, History{}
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

// ending says what has become of the partition of a stall's finding.
func (g groupTopic) ending(f *Finding) ending {
	i := slices.IndexFunc(g.topic.Partitions, func(p stall.Partition) bool { return p.Index == *f.Partition })
	if i < 0 && len(g.topic.Partitions) == g.topic.Watched {
		return maybeOver("The group's commit in that partition was deleted.")
	} else if i < 0 {
		return over("Records no longer wait there.")
	}
	switch p := g.topic.Partitions[i]; {
	case g.group.Connector == snapshot.ConnectorFailed:
		return maybeOver("Its connector had failed, and it went on as " + alerts.KafkaConnectorFailed.Name + ".")
	case p.Offset == *f.Offset && p.Stalled() && p.Stall.Cause != stall.Slow:
		return maybeOver(fmt.Sprintf("The records still waited, and it went on as %s.", alertOf(p.Stall.Cause).Name))
	case p.Offset == *f.Offset && g.topic.Abandoned:
		return over("The group no longer subscribes to the topic.")
	case p.Offset == *f.Offset && g.topic.ReplacedBy != "":
		return over(fmt.Sprintf("Group %q took the topic over.", g.topic.ReplacedBy))
	case p.Offset == *f.Offset:
		return maybeOver("The commit had not moved, but the group had a consumer again, or the wait no longer counted.")
	case !p.Committed || p.Commit < p.Offset:
		return over("Retention deleted the records that waited. The group never read them.")
	case f.HoldsCulprit() && p.Commit > f.Culprit.Offset && g.group.Described && g.group.Members == 0 && !g.topic.Outlook.Memberless:
		return over(fmt.Sprintf("The commit was moved from %d to %d, past the culprit, while the group had no member, as by a skip.", *f.Offset, p.Commit))
	case f.HoldsCulprit() && p.Commit > f.Culprit.Offset:
		return over(fmt.Sprintf("The commit moved from %d to %d, past the culprit. The broker does not say whether that was handled or skipped.", *f.Offset, p.Commit))
	default:
		return over(fmt.Sprintf("The commit moved from %d to %d.", *f.Offset, p.Commit))
	}
}

// ending says what has become of the queue of a stall's finding.
func (q queue) ending() ending {
	switch {
	case q.Flow == nil:
		return noLongerFound
	case q.Stall() != nil && q.Stall().Cause != flow.Slow:
		return maybeOver("The messages still waited, and it went on under another alert.")
	case q.Flow.Finished > 0:
		return over("Its consumers finished messages again.")
	case q.Depth.Consumers > 0:
		return over("It had a consumer, and the wait ended.")
	default:
		return over("The wait ended with no consumer in sight. The messages may have been parked, purged or dropped.")
	}
}
