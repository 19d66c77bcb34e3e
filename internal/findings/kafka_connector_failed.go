package findings

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/connect"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// connector is a connector, with its group if it is a sink.
type connector struct {
	connect.Connector
	group *stall.Group
}

func (c connector) subject() Subject { return Subject{Connector: c.Name, Group: c.Group} }

// AddKafkaConnectors adds the findings on Connect's connectors. A failed sink's finding stands for the stalls of its group.
func (s *Source) AddKafkaConnectors(flags []string, verdicts connect.Verdicts, stalls stall.Verdicts) {
	c := s.cluster(flags)
	s.connectors = verdicts.Connectors
	s.allConnectorsRead, s.connectorInDoubt = verdicts.Complete, map[string]bool{}
	for _, verdict := range verdicts.Connectors {
		in := connector{Connector: verdict}
		if i, found := slices.BinarySearchFunc(stalls.Groups, verdict.Group, func(g stall.Group, name string) int { return strings.Compare(g.Name, name) }); found {
			in.group = &stalls.Groups[i]
		}
		s.connectorInDoubt[verdict.Name] = verdict.InDoubt()
		s.Findings = append(s.Findings, run([]check[connector]{connectorFailed}, c, in)...)
	}
}

var connectorFailed = check[connector]{alerts.KafkaConnectorFailed, func(c *cluster, in connector) *Finding {
	if in.State != snapshot.ConnectorFailed {
		return nil
	}
	f := &Finding{
		Title: "Connector failed", Since: in.Since, Gist: DescribeFailure(&in.Connector),
		Command: phrase.Command("check", c.flags), Figure: Figure{Value: float64(len(in.Tasks))},
	}
	known, p := Standstill{Sink: &in.Connector}, in.partitionAtFault()
	if p != nil {
		known.Culprit, known.Reached = p.Stall.Culprit, true
	}
	if known.SinkNeedsRestart() {
		advice, words := known.Advise()
		f.Advice, f.WayOut = advice, []Step{{words, RestartCommand(&in.Connector)}}
		if in.group != nil && in.Exception.BlamesRecord {
			f.Gist += " Connect does not say which, and none has been found so far."
		}
	} else {
		in.blameRecord(c, f, p)
	}
	f.Evidence = f.Gist + describeSpread(f.Culprit)
	return f
}}

// ending says what has become of a failed connector.
func (c connector) ending() ending {
	if c.State == snapshot.ConnectorHalted {
		return maybeOver("The connector was paused or stopped. It may fail again when it is resumed.")
	}
	return ending{words: "The connector was " + string(c.state()) + " then, with no failed task.", unseen: c.State == snapshot.ConnectorOrphaned}
}

// DescribeFailure says what of a connector has failed, where, and with what exception.
func DescribeFailure(c *connect.Connector) string {
	const maxTasks = 10
	var tasks []string
	for _, task := range c.Tasks[:min(len(c.Tasks), maxTasks)] {
		tasks = append(tasks, strconv.Itoa(task))
	}
	if len(c.Tasks) > maxTasks {
		tasks = append(tasks, "and more")
	}
	var text string
	switch {
	case len(tasks) == 0:
		text = "The connector itself failed"
	case c.Itself:
		text = "The connector and its tasks (" + strings.Join(tasks, ", ") + ") failed, first"
	case len(tasks) == 1:
		text = "Task " + tasks[0] + " failed"
	default:
		text = "Tasks " + strings.Join(tasks, ", ") + " failed, first"
	}
	text += fmt.Sprintf(" on worker %.255q", c.Worker)
	switch e := c.Exception; {
	case e.Class == "":
		return text + "."
	case e.BlamesDependency:
		return text + " with " + e.Class + ", which blames a dependency."
	case e.BlamesRecord:
		return text + " with " + e.Class + ", which blames a record."
	default:
		return text + " with " + e.Class + "."
	}
}

// partitionAtFault returns the partition that holds a bad record which a failed task has reached, or nil.
func (c connector) partitionAtFault() *stalledPartition {
	if c.group == nil {
		return nil
	}
	for i := range c.group.Topics {
		reading := groupTopic{c.group, &c.group.Topics[i]}
		for j := range reading.topic.Partitions {
			p := &reading.topic.Partitions[j]
			if s := p.Stall; s != nil && s.CulpritInLastBatch && s.Culprit.Topic == reading.topic.Name && s.Culprit.Partition == p.Index {
				return &stalledPartition{reading, p}
			}
		}
	}
	return nil
}

// blameRecord gives the finding the culprit and the advice of a stall, with the calls that stop and start a connector.
func (c connector) blameRecord(cl *cluster, f *Finding, p *stalledPartition) {
	f.Culprit = p.Stall.Culprit
	f.Gist += fmt.Sprintf(" It stands in topic %q, partition %d. %s", p.topic.Name, p.Index, p.describeCulprit())
	tasks := f.Figure
	p.advise(cl, f)
	if f.Figure = tasks; f.Advice != Skip {
		f.WayOut = append(f.WayOut, Step{"Then restart the failed tasks.", RestartCommand(&c.Connector)})
		return
	}
	skip := f.WayOut[0]
	skip.Text += " Stop the connector for that, and resume it afterwards."
	f.WayOut = []Step{
		skip,
		{"Stop the connector. Before Kafka 3.5 there is no such call, and none is needed once all its tasks have failed.", callWorker(&c.Connector, "PUT", "stop")},
		{Text: "Repeat the skip with --execute."},
		{"Resume the connector, which starts its tasks again.", callWorker(&c.Connector, "PUT", "resume")},
	}
}

// RestartCommand restarts what has failed of a connector. It may be nil, as callWorker's.
func RestartCommand(c *connect.Connector) []string {
	return callWorker(c, "POST", "restart?includeTasks=true&onlyFailed=true")
}

// callWorker returns nil for a worker without a REST API, such as a dedicated MirrorMaker.
func callWorker(c *connect.Connector, method, action string) []string {
	if c.URL == "" {
		return nil
	}
	return []string{"curl", "--fail", "-X", method, c.URL + "/connectors/" + url.PathEscape(c.Name) + "/" + action}
}
