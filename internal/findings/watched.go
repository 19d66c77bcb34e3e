package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/backlog"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/connect"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/owed"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/retention"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Kind is the sort of thing that is watched.
type Kind string

// The kinds.
const (
	KindGroup           Kind = "group"
	KindConnector       Kind = "connector"
	KindDeadLetterTopic Kind = "dead_letter_topic"
	KindQueue           Kind = "queue"
	KindErrorQueue      Kind = "error_queue"
)

// State is how a watched thing stands, whatever its findings.
type State string

// The states.
const (
	CaughtUp    State = "caught_up"
	KeepingUp   State = "keeping_up"
	Behind      State = "behind"
	NoConsumer  State = "no_consumer"
	NoCommit    State = "no_commit"
	Idle        State = "idle"
	Quiet       State = "quiet"
	Receiving   State = "receiving"
	Running     State = "running"
	Halted      State = "halted"
	Failed      State = "failed"
	Orphaned    State = "orphaned"
	Rebalancing State = "rebalancing"
	NotRead     State = "not_read"
	Excluded    State = "excluded"
)

// Watched is one group in one topic, one connector, one queue, or one place for dead letters. A figure that is not known is nil.
type Watched struct {
	Kind Kind `json:"kind"`
	Subject
	State State `json:"state"`
	// Lag counts the records or messages that wait, and LagSeconds is the age of the oldest.
	Lag        *int64   `json:"lag,omitempty"`
	LagSeconds *float64 `json:"lag_seconds,omitempty"`
	// Deadline is when the oldest of them would be deleted.
	Deadline        time.Time `json:"deadline,omitzero"`
	DeadLettersOwed *int64    `json:"dead_letters_owed,omitempty"`
	// Pages says what would make it page, and when.
	Pages string `json:"pages"`
	// Setting holds the lines for the cluster's entry in the configuration file that close a gap which Pages names.
	Setting string `json:"setting,omitempty"`

	// history is set where a verdict keeps its own.
	history History
}

// Listing is what a poll has learned of a cluster besides its verdicts.
type Listing struct {
	// Groups and Queues are all that the broker listed, whatever the filters.
	Groups []string
	Queues []snapshot.Queue
	// NoRead holds the topics whose records the user may not fetch.
	NoRead map[string]bool
}

// judged holds a poll's verdicts as they are. They are put into words only when somebody asks, so that costs a poll nothing.
type judged struct {
	groups     []stall.Group
	connectors []connect.Connector
	letters    []deadletter.Topic
	delays     []backlog.Delay
	queues     []queuewatch.Verdict
	lags       *lagTrails
	expiries   []retention.Expiry
	debts      []owed.Debt
	// queueIndex is made at its first use.
	queueIndex func() map[place]*queuewatch.Verdict
}

// Watched lists all that the last poll met, with what the filters left out.
func (s *Source) Watched() []Watched { return append(s.watchedInKafka(), s.watchedInRabbitMQ()...) }

// HistoryOf returns the recent course of a watched thing's lag, or of its dead letters.
func (s *Source) HistoryOf(w *Watched) History {
	if w.Lag == nil || w.history.Label != "" {
		return w.history
	}
	points := append(s.lags.before(w.place(), s.Health.At), snapshot.Point{At: s.Health.At, Value: float64(*w.Lag)})
	return History{Label: "lag", Points: points}
}

// WhyUnwatched says why the exporter does not watch a group, a connector or a queue. It is empty if it does, or may.
func (s *Source) WhyUnwatched(subject Subject) string {
	if why := s.whyExcluded(subject); why != "" || !s.Sees(subject) {
		return why
	}
	var unknown error
	switch group := s.group(subject.Group); {
	case subject.Connector != "" && s.connector(subject.Connector) == nil:
		return fmt.Sprintf("The exporter knows no connector %q. It needs Read on Connect's status topic.", subject.Connector)
	case subject.Connector != "":
		return ""
	case subject.Queue != "" && s.queue(subject) == nil:
		var names []string
		for _, q := range s.queues {
			if q.VHost == subject.VHost {
				names = append(names, q.Name)
			}
		}
		if len(names) == 0 {
			return fmt.Sprintf("The exporter sees no queue in vhost %q.", subject.VHost)
		}
		unknown = phrase.NotFound("queue", subject.Queue, names)
	case subject.Group != "" && group == nil:
		unknown = phrase.NotFound("group", subject.Group, slices.DeleteFunc(slices.Clone(s.Listing.Groups), func(name string) bool { return name == subject.Group }))
	case group != nil && subject.Topic != "" && topicOf(group, subject.Topic) == nil:
		return fmt.Sprintf("The group does not read topic %q.", subject.Topic)
	default:
		return ""
	}
	return strings.ToUpper(unknown.Error()[:1]) + unknown.Error()[1:] + "."
}

// namedFilter is one of the user's filters, and the name that it is asked about.
type namedFilter struct {
	key, name string
	pattern.Filter
}

// excluder returns the filter that leaves a subject out, if any.
func (s *Source) excluder(subject Subject) (namedFilter, bool) {
	filters := s.Settings.Filters
	for _, f := range []namedFilter{
		{"groups", subject.Group, filters.Groups}, {"topics", subject.Topic, filters.Topics},
		{"vhosts", subject.VHost, filters.VHosts}, {"queues", subject.Queue, filters.Queues},
	} {
		// A dead-letter topic is watched along with its source, whatever its own name.
		if f.name != "" && !f.Allows(f.name) && (f.key != "topics" || subject.Group != "") {
			return f, true
		}
	}
	return namedFilter{}, false
}

func (s *Source) whyExcluded(subject Subject) string {
	f, excluded := s.excluder(subject)
	matches := func(p pattern.Pattern) bool { return p.Match(f.name) }
	switch byUser, byDefault := slices.IndexFunc(f.Exclude, matches), slices.IndexFunc(f.Noise, matches); {
	case !excluded:
		return ""
	case byUser >= 0:
		return fmt.Sprintf("It is excluded by the pattern %q of %s.exclude, so nothing pages.", f.Exclude[byUser], f.key)
	case byDefault >= 0:
		return fmt.Sprintf("It is excluded as a throw-away group, by the pattern %q, so nothing pages.", f.Noise[byDefault])
	default:
		return fmt.Sprintf("It is excluded because no pattern of %s.include matches it, so nothing pages.", f.key)
	}
}

// unjudged is the entry of something that the broker listed, and that has no verdict.
func (s *Source) unjudged(kind Kind, subject Subject) (w Watched, excluded bool) {
	f, excluded := s.excluder(subject)
	if !excluded {
		return Watched{Kind: kind, Subject: subject, State: NotRead, Pages: notRead}, false
	}
	w = Watched{Kind: kind, Subject: subject, State: Excluded, Pages: s.whyExcluded(subject)}
	if !f.Exclude.Match(f.name) {
		include := []string{literal(f.name)}
		for _, p := range f.Include {
			include = append(include, strconv.Quote(p.String()))
		}
		if len(f.Include) == 0 {
			include = append(include, `"*"`)
		}
		w.Setting = fmt.Sprintf("%s:\n  include: [%s]", f.key, strings.Join(include, ", "))
	}
	return w, true
}

// noteAge takes the age of the oldest that waits. A busy consumer always has some lag, and is not behind for that.
func (s *Source) noteAge(w *Watched, age time.Duration) {
	w.LagSeconds = new(max(0, age.Round(time.Second).Seconds()))
	if w.State == Behind && age < s.Settings.window(time.Minute) {
		w.State = KeepingUp
	}
}

const notRead = "The last poll could not read it, and nothing new pages until one does."

// literal is the pattern that matches only one name, as YAML.
func literal(name string) string { return strconv.Quote(pattern.Exactly(name)) }

// outlook gathers the sentences on what would page, and the keys of an override that would make more do so.
type outlook struct {
	thresholds      alerts.Thresholds
	sentences, keys []string
}

func (o *outlook) say(sentence string) { o.sentences = append(o.sentences, sentence) }

// raises reads as "pages after 7 minutes". It adds the alert's own wait to the verdict's.
func (o *outlook) raises(alert *alerts.Alert, verdictAfter time.Duration) string {
	does := "raises a ticket"
	if alert.Severity == alerts.Critical {
		does = "pages"
	}
	if verdictAfter+alert.Wait(o.thresholds) == 0 {
		return does + " at once"
	}
	return does + " after " + phrase.Spoken(verdictAfter+alert.Wait(o.thresholds))
}

func (o *outlook) offerStallAfter(patience time.Duration) {
	o.keys = append(o.keys, "stall_after: "+phrase.Span(patience)+"  # a hang pages")
}

func (o *outlook) offerAlwaysOn() { o.keys = append(o.keys, "always_on: true  # a stop pages") }

// into gives an entry its sentences, and the lines of an override for it.
func (o *outlook) into(w *Watched) {
	w.Pages = strings.Join(o.sentences, " ")
	if len(o.keys) == 0 {
		return
	}
	match := []string{"group: " + literal(w.Group), "topic: " + literal(w.Topic)}
	if w.Queue != "" {
		match = []string{"vhost: " + literal(w.VHost), "queue: " + literal(w.Queue)}
	}
	w.Setting = "overrides:\n  - " + strings.Join(append(match, o.keys...), "\n    ")
}

// floodOutlook is the sentence on a place for dead letters.
func (s *Source) floodOutlook(subject Subject) string {
	return "It pages at " + phrase.Count(int64(s.Settings.threshold(alerts.FloodPerMinute, subject)), "dead letter") + " in a minute, or when a consumer fails on everything."
}

func (s *Source) group(name string) *stall.Group {
	i, found := slices.BinarySearchFunc(s.groups, name, func(g stall.Group, name string) int { return cmp.Compare(g.Name, name) })
	if !found {
		return nil
	}
	return &s.groups[i]
}

func (s *Source) connector(name string) *connect.Connector {
	if i := slices.IndexFunc(s.connectors, func(c connect.Connector) bool { return c.Name == name && c.State != snapshot.ConnectorDeleted }); i >= 0 {
		return &s.connectors[i]
	}
	return nil
}

func topicOf(group *stall.Group, name string) *stall.Topic {
	i, found := slices.BinarySearchFunc(group.Topics, name, func(t stall.Topic, name string) int { return cmp.Compare(t.Name, name) })
	if !found {
		return nil
	}
	return &group.Topics[i]
}

func (s *Source) queue(subject Subject) *queuewatch.Verdict {
	if s.queueIndex == nil {
		return nil
	}
	return s.queueIndex()[subject.place()]
}

func (e *judged) takeQueues(verdicts []queuewatch.Verdict) {
	e.queues = verdicts
	e.queueIndex = sync.OnceValue(func() map[place]*queuewatch.Verdict {
		index := make(map[place]*queuewatch.Verdict, len(verdicts))
		for i := range verdicts {
			index[queue{&verdicts[i]}.subject().place()] = &verdicts[i]
		}
		return index
	})
}
