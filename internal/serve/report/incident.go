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
	lostSight  outcome = "lost sight" // its finding was closed, but its trouble was not seen to end
	none       outcome = "none"       // the exporter knows of no such incident
)

var headlines = map[outcome]string{
	ongoing:    "This incident is going on",
	unseen:     "Cannot see",
	tooEarly:   "Cannot tell yet",
	inHistory:  "Only Prometheus can tell",
	notWatched: "Not watched",
	over:       "This incident is over",
	lostSight:  "The end of this incident was not seen",
	none:       "No such incident is known",
}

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
	// Ended are the incidents at this address that are over, the latest first.
	Ended []card
	// Unwatched says why the subject is not watched, or is empty. Watched says how it stands now.
	Unwatched string
	Watched   []entry
	// Related are other findings on the same group, topic or queue.
	Related []card
}

func newIncident(s Summary, alert *alerts.Alert, query url.Values) incident {
	in := incident{frame: s.frame(""), Alert: alert}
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
		around.Topic, around.Connector = in.Subject.Topic, in.Subject.Connector
	}
	isOwn := func(f sourced) bool {
		// A page holds while a stall's cause changes, so its link must lead to the stall under any cause.
		sameKind := f.Alert == alert.Name || len(alert.Causes) > 0 && f.Cause != ""
		return f.Source == in.Source && sameKind && in.Subject.Contains(f.Subject)
	}
	in.Ended, _ = turnTo(fold(slices.DeleteFunc(slices.Clone(s.ended), func(f sourced) bool { return !isOwn(f) })), nil)
	for _, f := range s.everything() {
		switch {
		case isOwn(f) && (f.Severity != findings.Info || len(in.Ended) == 0):
			own = append(own, f)
		case f.Source == in.Source && around.Contains(f.Subject):
			related = append(related, f)
		}
	}
	if in.Source != nil && in.Subject.Where() != "" {
		whole := in.Subject
		whole.Partition = nil
		in.Watched = clip(s.watched(func(e entry) bool { return e.Source == in.Source && whole.Contains(e.Subject) }), asideSize).Shown
		in.Unwatched = in.Source.WhyUnwatched(in.Subject)
	}
	if len(own) > 0 {
		in.Card = &fold(own)[0]
	}
	if len(own) > 1 {
		in.Partitions, in.Paging = turnTo(own, query)
	}
	in.Related, _ = turnTo(fold(related), nil)
	in.Outcome = in.judge()
	in.Title = headlines[in.Outcome]
	return in
}

func (in incident) judge() outcome {
	switch {
	case in.Source == nil:
		return notWatched
	case in.Card != nil && !in.Card.SeenAt.IsZero():
		return unseen
	case in.Card != nil && (in.Card.Severity != findings.Info || in.Alert.Severity == alerts.Info):
		return ongoing
	case len(in.Ended) > 0 && in.Ended[0].EndUnseen:
		return lostSight
	case len(in.Ended) > 0:
		return over
	case in.Unwatched != "":
		return notWatched
	case !in.Source.Sees(in.Subject):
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
		return none
	}
}

// Tone is the banner's colour. It is green only if the incident is over, and its subject is read and has nothing else wrong.
func (in incident) Tone() string {
	switch {
	case in.Outcome == ongoing:
		return string(in.Card.Severity)
	case in.Outcome != over && in.Outcome != none || !in.Source.Sees(in.Subject):
		return string(StatusUnknown)
	case in.Outcome == none || in.Unwatched != "" || slices.ContainsFunc(in.Related, func(c card) bool { return c.Severity != findings.Info }):
		return string(findings.Info)
	default:
		return string(StatusHealthy)
	}
}

// latest returns the card that the page is about, open or ended, or nil.
func (in incident) latest() *card {
	if in.Card == nil && len(in.Ended) > 0 {
		return &in.Ended[0]
	}
	return in.Card
}

// Earlier returns the ended incidents besides the one that the page is about.
func (in incident) Earlier() []card {
	if in.Card == nil && len(in.Ended) > 0 {
		return in.Ended[1:]
	}
	return in.Ended
}

// Query names the incident's subject in a URL.
func (in incident) Query() string { return (&findings.Source{Name: in.Cluster}).Query(in.Subject) }

// Address is the path of this page, from the status page's root.
func (in incident) Address() string { return "findings/" + in.Alert.Name + "?" + in.Query() }

// Runbook is the path of the runbook, with the incident's names filled in.
func (in incident) Runbook() string { return "runbooks/" + in.Alert.Name + "?" + in.Query() }
