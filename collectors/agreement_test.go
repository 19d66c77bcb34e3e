package collectors

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/rulepack"
)

const (
	agreementStep = 15 * time.Second
	// agreementLength lets the longest window fill, so that the findings and the rules see the same steady state.
	agreementLength = 20 * time.Minute
)

// promtoolStart is the time at which promtool's series begin.
var promtoolStart = time.Unix(0, 0)

// timeline is one cluster's life: it returns the result of a poll at each time, in order.
type timeline func(elapsed time.Duration) result

// scripted is a poller that plays a timeline.
type scripted struct {
	play    timeline
	elapsed time.Duration
}

func (s *scripted) poll(context.Context) result { return s.play(s.elapsed) }

func (s *scripted) close() {}

// TestFindingsAgreeWithTheRules plays each timeline into a source. Its metrics go to promtool, which must find
// the alerts of its findings pending or firing, with the same severities, and no others.
func TestFindingsAgreeWithTheRules(t *testing.T) {
	t.Parallel()
	promtool := lab.Need(t, "promtool")
	var tuned alerts.Thresholds
	for _, threshold := range alerts.AllThresholds() {
		if err := tuned.Set(threshold, halfOf(threshold)); err != nil {
			t.Fatal(err)
		}
	}
	for name, thresholds := range map[string]alerts.Thresholds{"defaults": {}, "halved": tuned} {
		t.Run(name, func(t *testing.T) {
			test := agreement{thresholds: thresholds, found: map[string]bool{}}
			for system, timelines := range map[string]map[string]timeline{"kafka": kafkaTimelines(thresholds), "rabbitmq": rabbitTimelines(thresholds)} {
				for cluster, play := range timelines {
					test.play(system, system+": "+cluster, play)
				}
			}
			for _, alert := range alerts.All() {
				if hasFindings(alert) && !test.found[alert.Name] {
					t.Errorf("no timeline has a finding of %s", alert.Name)
				}
			}
			if out, err := exec.Command(promtool, "test", "rules", test.write(t)).CombinedOutput(); err != nil {
				t.Errorf("the findings (exp) and the rules (got) disagree: %v\n%s", err, out)
			}
		})
	}
}

func halfOf(threshold *alerts.Threshold) string {
	half := strconv.FormatFloat(alerts.Thresholds{}.Number(threshold)/2, 'f', -1, 64)
	if threshold.Unit == alerts.Duration {
		return half + "s"
	}
	return half
}

// hasFindings is false for the alerts about a whole cluster, which the page shows as its state.
func hasFindings(alert *alerts.Alert) bool { return len(alert.Subject) > 0 && !alert.NeedsHistory }

// agreement gathers one promtool test.
type agreement struct {
	thresholds      alerts.Thresholds
	series, queries strings.Builder
	found           map[string]bool
}

func (a *agreement) play(system, cluster string, play timeline) {
	poller := &scripted{play: play}
	source := newSource(system, cluster, 1_000_000, poller, Options{Logger: slog.New(slog.DiscardHandler)})
	source.Tune(config.Config{Thresholds: a.thresholds})
	const steps = int(agreementLength/agreementStep) + 1
	values := map[string][]string{}
	for step := range steps {
		poller.elapsed = time.Duration(step) * agreementStep
		source.Poll(context.Background())
		for series, value := range samples(source) {
			if values[series] == nil {
				values[series] = slices.Repeat([]string{"stale"}, steps)
			}
			values[series][step] = strconv.FormatFloat(value, 'f', -1, 64)
		}
	}
	for series, course := range values {
		fmt.Fprintf(&a.series, "      - {series: %q, values: %q}\n", series, strings.Join(course, " "))
	}
	a.expect(cluster, source.Report().Findings)
}

func samples(source *Source) map[string]float64 {
	all := map[string]float64{}
	for _, family := range Gather([]*Source{source}) {
		for _, metric := range family.GetMetric() {
			var labels []string
			for _, label := range metric.GetLabel() {
				labels = append(labels, fmt.Sprintf("%s=%q", label.GetName(), label.GetValue()))
			}
			all[family.GetName()+"{"+strings.Join(labels, ",")+"}"] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
		}
	}
	return all
}

// replacedBy names the page that takes a ticket's place among the findings. Alertmanager mutes the same ticket.
var replacedBy = map[string]string{alerts.RabbitMQDeadLetterShareHigh.Name: alerts.RabbitMQAllMessagesFailing.Name}

func (a *agreement) expect(cluster string, found []findings.Finding) {
	// Beside a page, the status page leaves out information that would only repeat it.
	paged := slices.ContainsFunc(found, func(f findings.Finding) bool { return f.Severity == findings.Critical })
	var compared []string
	expected := map[string]bool{}
	for _, alert := range alerts.All() {
		replaced := slices.ContainsFunc(found, func(f findings.Finding) bool { return f.Alert == replacedBy[alert.Name] })
		if !hasFindings(alert) || replaced || paged && alert.Severity == alerts.Info {
			continue
		}
		compared = append(compared, alert.Name)
		for _, f := range found {
			// An idle group, a slow consumer or an empty queue is information under the name of a worse alert, which must stay quiet.
			if f.Alert == alert.Name && (f.Severity != findings.Info || alert.Severity == alerts.Info) {
				a.found[alert.Name] = true
				expected[fmt.Sprintf(`{labels: '{alertname=%q, severity=%q}', value: 1}`, f.Alert, f.Severity)] = true
			}
		}
	}
	query := fmt.Sprintf(`group by (alertname, severity) (ALERTS{broker_cluster=%q, alertname=~%q})`, cluster, strings.Join(compared, "|"))
	fmt.Fprintf(&a.queries, "      - {eval_time: %.0fs, expr: %q, exp_samples: [%s]}\n",
		agreementLength.Seconds(), query, strings.Join(slices.Sorted(maps.Keys(expected)), ", "))
}

func (a *agreement) write(t *testing.T) (path string) {
	pack, err := rulepack.Render(alerts.Groups(), rulepack.Options{Thresholds: a.thresholds})
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for name, text := range map[string]string{
		"rules.yml": pack.RuleFile(),
		"test.yml": fmt.Sprintf("rule_files: [rules.yml]\nevaluation_interval: 1m\ntests:\n  - interval: %s\n    input_series:\n%s    promql_expr_test:\n%s",
			agreementStep, &a.series, &a.queries),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "test.yml")
}

// eitherSide adds a timeline just below a threshold and one just above it.
func eitherSide(timelines map[string]timeline, name string, threshold float64, at func(value float64) timeline) {
	timelines[name+", below"], timelines[name+", above"] = at(0.8*threshold), at(1.25*threshold)
}
