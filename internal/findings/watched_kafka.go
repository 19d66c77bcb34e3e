package findings

import (
	"cmp"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/backlog"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func (s *Source) watchedInKafka() []Watched {
	delays := make(map[place]*backlog.Delay, len(s.delays))
	for i, d := range s.delays {
		delays[delay{d}.subject().place()] = &s.delays[i]
	}
	all := make([]Watched, 0, len(s.delays)+len(s.letters))
	for i := range s.groups {
		group := &s.groups[i]
		for j := range group.Topics {
			g := groupTopic{group, &group.Topics[j]}
			all = append(all, s.watchedGroup(g, delays[g.subject().place()]))
		}
		if len(group.Topics) == 0 {
			all = append(all, Watched{
				Kind: KindGroup, Subject: Subject{Group: group.Name}, State: NoCommit,
				Pages: "It reads no topic that the exporter watches and can describe, so nothing pages.",
			})
		}
	}
	for _, name := range s.Listing.Groups {
		if s.group(name) != nil {
			continue
		}
		// After a complete poll, the others are no consumers: Connect's workers, for example.
		if w, excluded := s.unjudged(KindGroup, Subject{Group: name}); excluded || !s.Health.Complete() {
			all = append(all, w)
		}
	}
	for _, c := range s.connectors {
		if c.State != snapshot.ConnectorDeleted {
			all = append(all, s.watchedConnector(connector{Connector: c}))
		}
	}
	for i := range s.letters {
		t := deadLetterTopic{&s.letters[i]}
		w := Watched{Kind: KindDeadLetterTopic, Subject: t.subject(), State: Quiet, Pages: s.floodOutlook(t.subject()), history: t.pace()}
		if t.Recent > 0 {
			w.State = Receiving
		}
		all = append(all, w)
	}
	s.addDeadlines(all)
	return all
}

func (s *Source) watchedConnector(c connector) Watched {
	w := Watched{Kind: KindConnector, Subject: c.subject(), State: c.state()}
	o := outlook{thresholds: s.Settings.Thresholds}
	o.say("A failed task " + o.raises(alerts.KafkaConnectorFailed, 0) + ".")
	if c.Group == "" {
		o.say("It has no consumer group, so a task that hangs raises nothing.")
	} else {
		o.say("Its lag is that of its group.")
	}
	o.into(&w)
	return w
}

var connectorStates = map[snapshot.ConnectorState]State{
	snapshot.ConnectorRunning:  Running,
	snapshot.ConnectorHalted:   Halted,
	snapshot.ConnectorFailed:   Failed,
	snapshot.ConnectorOrphaned: Orphaned,
	snapshot.ConnectorMoving:   Rebalancing,
}

func (c connector) state() State { return cmp.Or(connectorStates[c.State], NotRead) }

// watchedGroup takes a nil delay if the lag in time is not known.
func (s *Source) watchedGroup(g groupTopic, d *backlog.Delay) Watched {
	w := Watched{Kind: KindGroup, Subject: g.subject(), State: g.state()}
	if g.topic.HasLag {
		w.Lag = &g.topic.Lag
	}
	if d != nil {
		s.noteAge(&w, d.Waited)
	}
	o := outlook{thresholds: s.Settings.Thresholds}
	switch {
	case w.State == NotRead:
		o.say(notRead)
	case g.group.Mirror:
		o.say("It is MirrorMaker's copy of a group on another cluster, so nothing pages until a member joins it here.")
	case g.topic.Idle:
		o.say("It counts as retired, so nothing pages until it runs again.")
		o.offerAlwaysOn()
	case g.topic.Abandoned:
		o.say("Its members no longer subscribe to the topic, so its lag there does not page.")
	case g.group.Connector == snapshot.ConnectorHalted && !g.topic.Rule.AlwaysOn:
		o.say("Its connector is paused or stopped, so nothing pages.")
		g.foretellStop(&o)
	default:
		if g.group.Connector != snapshot.ConnectorUnknown {
			o.say("A failed task " + o.raises(alerts.KafkaConnectorFailed, 0) + ".")
		}
		g.foretellHang(&o)
		s.foretellBadRecord(g, &o)
		g.foretellStop(&o)
		if d != nil && d.Excuse == "" && g.topic.Lag > 0 {
			o.say("Lag alone never pages: it " + o.raises(alerts.KafkaConsumerDelayed, o.thresholds.Duration(alerts.ConsumerDelay)) + " of delay.")
		}
	}
	o.into(&w)
	return w
}

func (g groupTopic) state() State {
	switch t := g.topic; {
	case t.Idle || t.Abandoned:
		return Idle
	case t.PartlyRead:
		return NotRead
	case !t.HasLag:
		return NoCommit
	case g.group.Described && g.group.Members == 0 && !t.Outlook.Memberless:
		return NoConsumer
	case t.Lag > 0:
		return Behind
	default:
		return CaughtUp
	}
}

func (g groupTopic) foretellHang(o *outlook) {
	t := g.topic
	if t.Outlook.HangEndsIn == stall.Slow {
		o.say("It has never committed, so only a broken record or a crash loop pages.")
		return
	}
	habit := "Its habit is not known yet"
	switch {
	case t.Rule.Exact:
		habit = "It has its own stall_after"
	case t.Outlook.Memberless:
		habit = "It commits without joining its group, as Flink does"
	case t.Outlook.HabitKnown && t.Outlook.UsualPause > 0:
		habit = "It commits about every " + phrase.Spoken(t.Outlook.UsualPause)
	case t.Outlook.HabitKnown:
		habit = "It commits within " + phrase.Spoken(t.Rule.StallAfter) + " of a record"
	case t.Rule.AlwaysOn:
		habit = "It is always_on"
	}
	alert := alertOf(t.Outlook.HangEndsIn)
	o.say(habit + ", so a hang " + o.raises(alert, t.Patience) + ".")
	if alert == alerts.KafkaConsumerStuck {
		o.offerStallAfter(t.Patience)
	}
	for i := range t.Partitions {
		if p := (stalledPartition{g, &t.Partitions[i]}); p.Stall != nil && p.Stall.Cause == stall.Slow && p.Stall.Excuse != stall.WithinPatience {
			o.say(p.describeExcuse())
			break
		}
	}
	if t.Rule.ToleratedLag > 0 {
		o.say("A lag of up to " + phrase.Count(t.Rule.ToleratedLag, "record") + " is tolerated.")
	}
}

// alertOf returns the alert that a cause raises.
func alertOf(cause stall.Cause) *alerts.Alert {
	for _, alert := range []*alerts.Alert{alerts.KafkaConsumerStuck, alerts.KafkaConsumerStopped} {
		if alert.Covers(string(cause)) {
			return alert
		}
	}
	return alerts.KafkaPartitionStalled
}

func (s *Source) foretellBadRecord(g groupTopic, o *outlook) {
	switch {
	case s.Settings.NoProbe:
		o.say("Probes are switched off, so no record can be named.")
	case s.Listing.NoRead[g.topic.Name]:
		o.say("The exporter has no Read on this topic, so no record can be named: grant it.")
	default:
		o.say("A broken record " + o.raises(alerts.KafkaPartitionStalled, g.topic.Outlook.AtCulprit) + ".")
		return
	}
	if rule := g.topic.Rule; g.topic.Outlook.HangEndsIn == stall.Blocked && !rule.Exact && !rule.AlwaysOn {
		o.say("Until then, a hang in a quiet topic or a retry topic only raises a ticket.")
	}
}

func (g groupTopic) foretellStop(o *outlook) {
	rule := g.topic.Rule
	if !rule.AlwaysOn {
		o.offerAlwaysOn()
	}
	switch {
	case g.topic.Outlook.Memberless: // its stop looks like a hang
	case rule.AlwaysOn:
		o.say("A stop with records waiting " + o.raises(alerts.KafkaPartitionStalled, rule.StallAfter) + ".")
	default:
		o.say("A stop with records waiting " + o.raises(alerts.KafkaConsumerStopped, rule.StallAfter) + ".")
	}
}
