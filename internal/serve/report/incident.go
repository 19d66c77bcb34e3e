package report

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/findings"
)

// outcome is what the exporter can say about the incident that an address names.
type outcome string

const (
	ongoing    outcome = "ongoing"
	unseen     outcome = "unseen"     // its subject cannot be read now
	tooEarly   outcome = "too early"  // the exporter has only just started
	inHistory  outcome = "in history" // only Prometheus can judge this alert
	notWatched outcome = "not watched"
	over       outcome = "over"
)

// countingTime is how long a new exporter needs to see a flood or a loop.
const countingTime = time.Minute

// incident is the data of finding.html: the page at a finding's own address.
type incident struct {
	frame
	Alert   *alerts.Alert
	Cluster string
	Subject findings.Subject
	// Source is nil if the exporter does not watch the cluster.
	Source  *findings.Source
	Outcome outcome
	// Card is nil unless there is a finding, now or as last seen.
	Card *card
	// Partitions is one page of the findings, if the address names a group with several.
	Partitions []sourced
	Paging
	// Related are other findings on the same group, topic or queue.
	Related []card
}

func newIncident(s Summary, alert *alerts.Alert, query url.Values) incident {
	in := incident{frame: frame{Now: s.at, Links: s.Links}, Alert: alert}
	in.Cluster, in.Subject = findings.ParseQuery(query)
	for i, source := range s.sources {
		// A Kafka and a RabbitMQ cluster may share a name. An alert's name starts with its system's.
		if source.Name == in.Cluster && (in.Source == nil || strings.HasPrefix(strings.ToLower(alert.Name), source.System)) {
			in.Source = &s.sources[i]
		}
	}

	var own, related []sourced
	around := findings.Subject{Group: in.Subject.Group, VHost: in.Subject.VHost, Queue: in.Subject.Queue}
	if around.Group == "" {
		around.Topic = in.Subject.Topic
	}
	for _, f := range s.everything() {
		// A page holds while a stall's cause changes, so its link must lead to the stall under any cause.
		sameKind := f.Alert == alert.Name || len(alert.Causes) > 0 && f.Cause != ""
		switch {
		case f.Source != in.Source:
		case sameKind && in.Subject.Contains(f.Subject):
			own = append(own, f)
		case around.Contains(f.Subject):
			related = append(related, f)
		}
	}
	if len(own) > 0 {
		in.Card = &fold(own)[0]
	}
	if len(own) > 1 {
		in.Partitions, in.Paging = turnTo(own, query)
	}
	in.Related, _ = turnTo(fold(related), nil)
	in.Outcome = in.judge()
	in.Title = in.headline()
	return in
}

func (in incident) judge() outcome {
	switch {
	case in.Source == nil:
		return notWatched
	case in.Card != nil && in.Card.SeenAt.IsZero():
		return ongoing
	case in.Card != nil || !in.Source.Sees(in.Subject):
		return unseen
	case in.Alert.HasTemplate && len(in.Alert.Subject) > 0:
		return inHistory
	case slices.ContainsFunc(in.Source.Undecided(), func(waiting findings.Subject) bool {
		return waiting.Contains(in.Subject) || in.Subject.Contains(waiting)
	}):
		return tooEarly
	case len(in.Alert.Causes) == 0 && in.Source.Health.At.Sub(in.Source.FirstRead) < countingTime:
		return tooEarly
	default:
		return over
	}
}

func (in incident) headline() string {
	switch in.Outcome {
	case ongoing:
		return "This incident is going on"
	case unseen:
		return "Cannot see"
	case tooEarly:
		return "Cannot tell yet"
	case inHistory:
		return "Only Prometheus can tell"
	case notWatched:
		return "This exporter does not watch that cluster"
	default:
		return "This incident is over"
	}
}

// Tone is the banner's colour. It is green only if the incident is over and nothing else is wrong with its subject.
func (in incident) Tone() string {
	switch {
	case in.Outcome == ongoing:
		return string(in.Card.Severity)
	case in.Outcome != over:
		return string(StatusUnknown)
	case len(in.Related) > 0:
		return string(findings.Info)
	default:
		return string(StatusHealthy)
	}
}

// Query names the incident's subject in a URL.
func (in incident) Query() string { return (&findings.Source{Name: in.Cluster}).Query(in.Subject) }

// Address is the path of this page, from the status page's root.
func (in incident) Address() string { return "findings/" + in.Alert.Name + "?" + in.Query() }

// Runbook is the path of the runbook, with the incident's names filled in.
func (in incident) Runbook() string { return "runbooks/" + in.Alert.Name + "?" + in.Query() }
