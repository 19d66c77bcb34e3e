package collectors

import (
	"slices"
	"strconv"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

// collectKafka adds series in order of importance, so that the cap takes healthy detail first and never a finding.
func collectKafka(out *series, r *watch.Result) {
	partitions := partitionSeries{out: out, logs: map[string][]sharedLog{}}
	notable := notableTopics(r.Stalls.Groups)
	partitions.addNotable(notable, isIncident)
	collectKafkaIncidents(out, r, notable)
	for i := range r.Stalls.Groups {
		collectGroup(out, &r.Stalls.Groups[i])
	}
	partitions.addNotable(notable, func(p *stall.Partition) bool { return !isIncident(p) && p.Notable() })
	collectDelays(out, r.Delays)
	collectExpiries(out, r.Expiries)
	out.add(kafkaGroupsComplete, truth(r.Stalls.Complete))
	if r.Inventory != nil {
		collectInventory(out, r.Inventory)
	}
	// These are all the metrics that a healthy partition can change. A walk for any other metric is spared the longest part.
	if out.wantsAny(kafkaLag, kafkaCommitted, kafkaEnd, sourceSeriesDropped) {
		partitions.addHealthy(r.Stalls.Groups)
	}
}

// groupTopic is a group's name, and the verdict on one of its topics.
type groupTopic struct {
	group string
	*stall.Topic
}

// notableTopics returns those of which there is more to say than their lag. They are few, as a rule.
func notableTopics(groups []stall.Group) (notable []groupTopic) {
	for i := range groups {
		for j := range groups[i].Topics {
			if t := &groups[i].Topics[j]; t.Notable || !t.LossAt.IsZero() {
				notable = append(notable, groupTopic{groups[i].Name, t})
			}
		}
	}
	return notable
}

// isIncident leaves out slow partitions, which may be most of a cluster's, and so must respect the cap.
func isIncident(p *stall.Partition) bool { return p.Stalled() && p.Stall.Cause != stall.Slow }

func collectKafkaIncidents(out *series, r *watch.Result, notable []groupTopic) {
	for _, tx := range r.Stalls.Transactions {
		partition := strconv.Itoa(int(tx.Partition))
		out.add(kafkaTransactionHeld, float64(tx.Held), tx.Topic, partition)
		out.add(kafkaTransactionSince, timestamp(tx.Since), tx.Topic, partition)
	}
	collectDeadLetters(out, r.Letters)
	collectDebts(out, r.Owed)
	for _, t := range notable {
		if !t.LossAt.IsZero() {
			out.add(kafkaRetentionLossTime, timestamp(t.LossAt), t.group, t.Name)
		}
	}
}

func collectGroup(out *series, g *stall.Group) {
	add := func(when bool, m *Metric, value float64, labelValues ...string) {
		if when && out.fits(1) {
			out.add(m, value, labelValues...)
		}
	}
	add(g.State != "", kafkaGroupInfo, 1, g.Name, g.State, g.Type)
	add(g.Described, kafkaGroupMembers, float64(g.Members), g.Name)
	add(g.Idle, kafkaGroupIdle, 1, g.Name)
	add(g.Rewinds > 0, kafkaRewinds, float64(g.Rewinds), g.Name)
	for i := range g.Topics {
		t := &g.Topics[i]
		add(t.HasLag, kafkaTopicLag, float64(t.Lag), g.Name, t.Name)
		add(g.Members > 0 && !t.Abandoned, kafkaPatience, t.Patience.Seconds(), g.Name, t.Name)
		add(t.Abandoned, kafkaTopicAbandoned, 1, g.Name, t.Name)
	}
}

// partitionSeries adds the bulk of a scrape.
type partitionSeries struct {
	out *series
	// logs holds an entry for each partition of a topic, which all groups that read the topic share.
	logs map[string][]sharedLog
}

type sharedLog struct {
	label  string
	hasEnd bool // the series of its end offset has been added
}

func (s *partitionSeries) addNotable(topics []groupTopic, wanted func(*stall.Partition) bool) {
	for _, t := range topics {
		s.addTopic(t.group, t.Topic, wanted)
	}
}

func (s *partitionSeries) addHealthy(groups []stall.Group) {
	for i := range groups {
		for j := range groups[i].Topics {
			s.addTopic(groups[i].Name, &groups[i].Topics[j], func(p *stall.Partition) bool { return !p.Notable() })
		}
	}
}

func (s *partitionSeries) addTopic(group string, t *stall.Topic, wanted func(*stall.Partition) bool) {
	var logs []sharedLog
	for i := range t.Partitions {
		p := &t.Partitions[i]
		if !wanted(p) {
			continue
		}
		if logs == nil {
			logs = s.logsOf(t)
		}
		s.addPartition(p, group, t.Name, &logs[p.Index])
		if isIncident(p) || p.Stalled() && s.out.fits(maxStallSeries) {
			addStall(s.out, p, group, t.Name)
		}
	}
}

func (s *partitionSeries) logsOf(t *stall.Topic) []sharedLog {
	logs, partitions := s.logs[t.Name], int(t.Partitions[len(t.Partitions)-1].Index)+1
	if len(logs) < partitions {
		logs = slices.Grow(logs, partitions-len(logs))
		for len(logs) < partitions {
			logs = append(logs, sharedLog{label: strconv.Itoa(len(logs))})
		}
		s.logs[t.Name] = logs
	}
	return logs
}

func (s *partitionSeries) addPartition(p *stall.Partition, group, topic string, log *sharedLog) {
	lag, hasLag := p.Lag()
	needsEnd := p.LogRead && !log.hasEnd
	count := truth(hasLag) + truth(p.Committed) + truth(p.Waiting) + truth(p.Lost > 0) + truth(needsEnd)
	if !isIncident(p) && !s.out.fits(int(count)) {
		return
	}
	labels := []string{group, topic, log.label}
	add := func(when bool, m *Metric, value int64) {
		if when {
			s.out.add(m, float64(value), labels...)
		}
	}
	add(hasLag, kafkaLag, lag)
	add(p.Committed, kafkaCommitted, p.Commit)
	add(p.Waiting, kafkaWaiting, p.Offset)
	add(p.Lost > 0, kafkaRetentionLost, p.Lost)
	if needsEnd {
		log.hasEnd = true
		s.out.add(kafkaEnd, float64(p.End), topic, log.label)
	}
}

// maxStallSeries is the most that addStall adds.
const maxStallSeries = 8

func addStall(out *series, p *stall.Partition, group, topic string) {
	partition := strconv.Itoa(int(p.Index))
	out.add(kafkaStalled, 1, group, topic, partition)
	out.add(kafkaStallOffset, float64(p.Offset), group, topic, partition)
	out.add(kafkaStallInfo, 1, group, topic, partition, string(p.Stall.Cause), strconv.FormatBool(p.Stall.Verified))
	out.add(kafkaStallSince, timestamp(p.Stall.Since), group, topic, partition)
	if p.Stall.RecordTime.UnixMilli() > 0 {
		out.add(kafkaStallRecordTime, timestamp(p.Stall.RecordTime), group, topic, partition)
	}
	if suspect := p.Stall.Culprit; suspect != nil && suspect.Topic == topic && suspect.Partition == p.Index {
		out.add(kafkaStallCulpritOffset, float64(suspect.Offset), group, topic, partition)
		out.add(kafkaStallCulpritInfo, 1, group, topic, partition, string(suspect.Confidence), string(suspect.Reason))
	}
	if owner := p.Stall.Owner; owner != nil {
		out.add(kafkaStallOwner, 1, group, topic, partition, owner.ClientID, owner.ClientHost)
	}
}
