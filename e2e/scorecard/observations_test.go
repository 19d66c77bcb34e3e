package scorecard

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// arrival is a notification about a row.
type arrival struct {
	level level
	alert string
	text  string
	at    time.Time
	// pending marks a ticket that Prometheus still holds back, because its `for` outlasts the row.
	pending bool
}

// observations is all that a row has caused so far.
type observations struct {
	arrivals []arrival
	resolved bool // a page about the row has been resolved
	// incidents holds the keys of those that were opened in PagerDuty. Each has woken somebody.
	incidents []string
	// baselines holds the names of the baseline rules that have fired.
	baselines []string
	// pagesRead and ticketsRead count the notifications, of any row, that have been looked at.
	pagesRead, ticketsRead int
}

var alertName = regexp.MustCompile(`(Kafka|RabbitMQ|Poisonwatch)\w+`)

// update adds the notifications about a row that have come since the last call.
func (o *observations) update(w *world, id string, now time.Time) {
	add := func(l level, text string) {
		if strings.Contains(text, id) && !slices.ContainsFunc(o.arrivals, func(a arrival) bool { return a.text == text }) {
			o.arrivals = append(o.arrivals, arrival{level: l, alert: alertName.FindString(text), text: text, at: now})
		}
	}
	for _, p := range w.onCall.PagerDuty.After(o.pagesRead) {
		o.pagesRead++
		switch text := p.Payload.Summary + "\n" + p.Payload.Details.Firing; {
		case !strings.Contains(text, id):
		case p.Action == "resolve":
			o.resolved = true
		default:
			add(pageLevel, text)
			if !slices.Contains(o.incidents, p.Incident) {
				o.incidents = append(o.incidents, p.Incident)
			}
		}
	}
	for _, m := range w.onCall.Slack.After(o.ticketsRead) {
		o.ticketsRead++
		add(ticketLevel, m.Attachments[0].Title+"\n"+m.Attachments[0].Text)
	}
}

// alertingRule is a rule as Prometheus's API gives it.
type alertingRule struct {
	Name     string
	Duration float64 // its `for`, in seconds
	Labels   struct{ Severity string }
	Alerts   []struct {
		Labels   struct{ Consumergroup, Topic, Vhost string }
		State    string
		ActiveAt time.Time
	}
}

// addPendingTickets counts a ticket that is pending at the end of the watch, if its `for` is longer than the watch.
func (o *observations) addPendingTickets(t *testing.T, w *world, id string, watch time.Duration) {
	var answer struct {
		Data struct {
			Groups []struct{ Rules []alertingRule }
		}
	}
	must(t, json.Unmarshal(lab.Get(t, "http://"+w.prometheus.Addr+"/api/v1/rules?type=alert"), &answer))
	for _, group := range answer.Data.Groups {
		for _, rule := range group.Rules {
			for _, alert := range rule.Alerts {
				about := alert.Labels.Consumergroup + alert.Labels.Topic + alert.Labels.Vhost
				if rule.Labels.Severity == "warning" && alert.State == "pending" && rule.Duration > scaled(watch).Seconds() && strings.Contains(about, id) {
					o.arrivals = append(o.arrivals, arrival{level: ticketLevel, alert: rule.Name, text: rule.Name, at: alert.ActiveAt, pending: true})
				}
			}
		}
	}
}

// addBaselines notes the baseline rules that have fired for the row.
func (o *observations) addBaselines(t *testing.T, w *world, id string) {
	query := fmt.Sprintf(`count by (alertname) (count_over_time(ALERTS{alertname=~"Baseline.*", alertstate="firing", topic=~".*%s.*"}[2h]))`, id)
	for _, sample := range w.prometheus.Query(t, query) {
		o.baselines = append(o.baselines, string(sample.Metric["alertname"]))
	}
}

// evidence is the exporter's series about a row, for the reader of a failed test.
func (w *world) evidence(t *testing.T, kind siteKind, id string) string {
	w.replacing.Lock()
	defer w.replacing.Unlock()
	var about strings.Builder
	for line := range strings.Lines(string(lab.Get(t, "http://"+w.sites[kind].exporter.Load().Addr+"/metrics"))) {
		if strings.Contains(line, id) {
			about.WriteString(line)
		}
	}
	return about.String()
}
