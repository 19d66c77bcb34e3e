package alerts_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/dev/gather"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/rulepack"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

// These tests play a cluster's life through the real findings and series, and then through the rules in promtool.

const (
	poll    = 15 * time.Second
	cluster = "main"
)

var epoch = time.Unix(0, 0).UTC() // where promtool's series begin

// judge stands for the part of an exporter that reads a cluster and runs the checks.
type judge interface {
	system() string
	// check adds the findings of the poll at a time.
	check(at time.Duration, into *findings.Source)
	// next is the judge of the next pod.
	next(keepsState bool) judge
}

// newPod replaces the exporter: none is scraped from one time to the other.
type newPod struct {
	from, to   time.Duration
	losesState bool
}

// firing is an alert that must fire exactly once: not at the time before, and then from by until the time still.
type firing struct {
	alert             *alerts.Alert
	before, by, still time.Duration
	// goneBy is when it must have ended, or 0 if it lasts.
	goneBy time.Duration
	// says must each be in the description at the time by.
	says []string
}

type story struct {
	name   string
	length time.Duration
	judge  judge
	pods   []newPod
	scrape time.Duration // 15 s if 0
	// want lists every page and ticket that may fire.
	want []firing
}

// scraped is what Prometheus stores of a story, and the findings at each poll.
type scraped struct {
	series  map[string][]string
	reports map[time.Duration]*findings.Source
}

func (s story) play(t *testing.T, thresholds alerts.Thresholds) scraped {
	out := scraped{map[string][]string{}, map[time.Duration]*findings.Source{}}
	settings := findings.Settings{Thresholds: thresholds, Alerting: config.Alerting{Flags: []string{"--config.file=/etc/pw.yml"}}}
	interval, judge, previous, pod, polls := cmp.Or(s.scrape, poll), s.judge, &findings.Source{}, 0, 0
	for at := time.Duration(0); at <= s.length; at += poll {
		if pod < len(s.pods) && at >= s.pods[pod].from {
			if at < s.pods[pod].to {
				continue
			}
			judge, previous = judge.next(!s.pods[pod].losesState), recalled(t, previous, at, !s.pods[pod].losesState)
			pod, polls = pod+1, 0
		}
		report := &findings.Source{System: judge.system(), Name: cluster, Settings: settings, Health: snapshot.Health{At: epoch.Add(at), Up: true}}
		judge.check(at, report)
		report.Conclude(previous)
		previous, out.reports[at], polls = report, report, polls+1
		if at%interval != 0 {
			continue
		}
		result := &watch.Result{Health: report.Health, Stalls: stall.Verdicts{Complete: report.Health.Complete() && polls > 1}}
		for _, family := range gather.Families(watch.Latest{Report: report, Result: result, MaxSeries: 1000}) {
			for _, metric := range family.GetMetric() {
				name := family.GetName() + fmt.Sprintf(`{job="pw",instance="pod-%d"`, pod)
				for _, label := range metric.GetLabel() {
					if label.GetValue() != "" {
						name += fmt.Sprintf(",%s=%q", label.GetName(), label.GetValue())
					}
				}
				out.add(name+"}", int(at/interval), int(s.length/interval)+1, metric.GetGauge().GetValue())
			}
		}
	}
	return out
}

func (s scraped) add(series string, scrape, scrapes int, value float64) {
	if s.series[series] == nil {
		s.series[series] = slices.Repeat([]string{"_"}, scrapes+1)
	}
	s.series[series][scrape], s.series[series][scrape+1] = strconv.FormatFloat(min(value, 1e15), 'f', -1, 64), "stale"
}

func recalled(t *testing.T, last *findings.Source, at time.Duration, keepsState bool) *findings.Source {
	next := &findings.Source{}
	if keepsState {
		next.Recall(throughJSON(t, last.Memory()), epoch.Add(at))
	}
	return next
}

func throughJSON[T any](t *testing.T, in T) (out T) {
	text, err := json.Marshal(in)
	if err == nil {
		err = json.Unmarshal(text, &out)
	}
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// promtoolTest is one entry of a promtool test file.
type promtoolTest struct {
	Name, Interval string
	Series         []map[string]string `yaml:"input_series"`
	Alerts         []map[string]any    `yaml:"alert_rule_test,omitempty"`
	Queries        []map[string]any    `yaml:"promql_expr_test"`
}

func (p *promtoolTest) expectCount(at time.Duration, query string, want int) {
	p.Queries = append(p.Queries, map[string]any{
		"eval_time": model.Duration(at).String(), "expr": "count(" + query + ") or vector(0) # " + p.Name, "exp_samples": []map[string]any{{"labels": "{}", "value": want}},
	})
}

func (s story) promtoolTest(t *testing.T, thresholds alerts.Thresholds, checksText bool) promtoolTest {
	played := s.play(t, thresholds)
	test := promtoolTest{Name: s.name, Interval: model.Duration(cmp.Or(s.scrape, poll)).String()}
	for series, values := range played.series {
		test.Series = append(test.Series, map[string]string{"series": series, "values": strings.Join(values, " ")})
	}
	expected := []string{"none"}
	for _, f := range s.want {
		expected = append(expected, f.alert.Name)
		firing := fmt.Sprintf(`count(ALERTS{alertname=%q,alertstate="firing"})`, f.alert.Name)
		test.expectCount(f.before, "count_over_time("+firing+"[1d:15s])", 0)
		test.expectCount(f.by, firing, 1)
		still := cmp.Or(f.still, s.length)
		test.expectCount(still, fmt.Sprintf("min_over_time((%s or vector(0))[%s:15s]) == 0", firing, model.Duration(still-f.by+time.Second)), 0)
		if f.goneBy > 0 {
			test.expectCount(s.length, fmt.Sprintf("count_over_time(%s[%s:15s])", firing, model.Duration(s.length-f.goneBy+time.Second)), 0)
		}
		if checksText {
			test.Alerts = append(test.Alerts, f.expectedText(t, played.reports[f.by]))
		}
	}
	test.expectCount(s.length, fmt.Sprintf(`count_over_time(ALERTS{alertname!~%q,alertstate="firing",severity!="info"}[1d])`, strings.Join(expected, "|")), 0)
	return test
}

// expectedText is the alert's labels, and the words of its finding.
func (f firing) expectedText(t *testing.T, report *findings.Source) map[string]any {
	var firing []map[string]any
	for _, r := range report.Readings {
		i := slices.IndexFunc(report.Notices, func(n findings.Notice) bool { return n.Address == r.Address })
		if r.Alert != f.alert || i < 0 {
			continue
		}
		notice := report.Notices[i]
		description := notice.What + " "
		if notice.Figure.Format != "" {
			description += message.NewPrinter(language.English).Sprintf(notice.Figure.Format, notice.Figure.Value) + " "
		}
		description += notice.Advice
		for _, words := range f.says {
			if !strings.Contains(description+" "+notice.Arguments, words) {
				t.Errorf("%s does not say %q: %s %s", f.alert.Name, words, description, notice.Arguments)
			}
		}
		labels := map[string]string{"job": "pw", "broker_cluster": cluster, "severity": string(f.alert.Severity)}
		for _, name := range f.alert.Subject {
			if value := r.Label(name); value != "" {
				labels[name] = value
			}
		}
		if r.Reason != "" {
			labels["reason"] = r.Reason
		}
		firing = append(firing, map[string]any{"exp_labels": labels, "exp_annotations": map[string]string{
			"summary": f.alert.Summary, "description": description, "command": "poisonwatch " + notice.Arguments,
			"finding_url": "http://localhost:10073/findings/" + notice.Address, "runbook_url": "http://localhost:10073/runbooks/" + f.alert.Name,
		}})
	}
	return map[string]any{"eval_time": model.Duration(f.by).String(), "alertname": f.alert.Name, "exp_alerts": firing}
}

// ruleChange stands for another ruler or other settings. The zero value is the committed rules on Prometheus.
type ruleChange struct {
	options rulepack.Options
	change  func([]rulepack.Rule) []rulepack.Rule
}

func (c ruleChange) run(t *testing.T, stories []story) {
	var rules []string
	var tests []promtoolTest
	dir := t.TempDir()
	for _, s := range stories {
		tests = append(tests, s.promtoolTest(t, c.options.Thresholds, c.change == nil))
	}
	groups := slices.DeleteFunc(alerts.Groups(), func(g alerts.Group) bool { return g.System != stories[0].judge.system() })
	pack, err := rulepack.Render(groups, c.options)
	if err != nil {
		t.Fatal(err)
	}
	for i := range pack.Groups {
		if c.change != nil {
			pack.Groups[i].Rules = c.change(pack.Groups[i].Rules)
		}
	}
	rules = append(rules, filepath.Join(dir, "rules.yml"))
	text, err := yaml.Marshal(map[string]any{"rule_files": rules, "evaluation_interval": "15s", "tests": tests})
	if err := errors.Join(err, os.WriteFile(rules[0], []byte(pack.RuleFile()), 0o600), os.WriteFile(filepath.Join(dir, "test.yml"), text, 0o600)); err != nil {
		t.Fatal(err)
	}
	run(t, "promtool", "test", "rules", filepath.Join(dir, "test.yml"))
}

func TestEachFindingHasAStory(t *testing.T) {
	told := map[*alerts.Alert]bool{}
	for _, s := range slices.Concat(kafkaStories(), kafkaHoldStories(), rabbitMQStories(t), rabbitMQHoldStories(t)) {
		for _, f := range s.want {
			told[f.alert] = true
		}
	}
	for _, alert := range alerts.All() {
		if !alert.HasTemplate && !told[alert] {
			t.Errorf("no story fires %s", alert.Name)
		}
	}
}
