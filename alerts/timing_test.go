package alerts_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// These timelines are functions of the time in seconds, so that each runs at every scrape interval.
// Each incident starts at onset, just after a scrape: the worst moment.
const (
	onset  = 601
	finish = 1500
	poll   = 15
)

// What a scrape can give besides a value.
const (
	absent = -1 - iota // the series is marked stale
	silent             // no sample and no mark, as while Prometheus itself is down
)

type curve func(t int) int

func constant(value int) curve { return func(int) int { return value } }

// rate counts perMinute from the time from.
func rate(perMinute, from int) curve {
	return func(t int) int { return max(t-from, 0) * perMinute / 60 }
}

// then is c until the time at, and next from there.
func (c curve) then(at int, next curve) curve {
	return func(t int) int {
		if t < at {
			return c(t)
		}
		return next(t)
	}
}

// gap replaces a period of c by absent or silent.
func (c curve) gap(from, to, kind int) curve { return c.then(from, constant(kind)).then(to, c) }

func (c curve) scraped(interval int) string {
	var values []string
	for t := 0; t <= finish; t += interval {
		switch v := c(t); {
		case v >= 0:
			values = append(values, strconv.Itoa(v))
		case v == absent && t > 0 && c(t-interval) >= 0:
			values = append(values, "stale")
		default:
			values = append(values, "_")
		}
	}
	return strings.Join(values, " ")
}

// timeline is one promtool test.
type timeline struct {
	interval      int
	series, exprs strings.Builder
}

func (l *timeline) add(series string, c curve) {
	fmt.Fprintf(&l.series, "      - {series: %q, values: %q}\n", series, c.scraped(l.interval))
}

// expect checks whether a query has a result at a time.
func (l *timeline) expect(at int, query string, found bool) {
	samples := "[]"
	if found {
		samples = "[{labels: '{}', value: 1}]"
	}
	fmt.Fprintf(&l.exprs, "      - {eval_time: %ds, expr: %q, exp_samples: %s}\n", at, "count("+query+")", samples)
}

func atEachScrapeInterval(t *testing.T, ruleFile string, fill func(*timeline)) {
	rules, err := filepath.Abs(ruleFile)
	if err != nil {
		t.Fatal(err)
	}
	for _, interval := range []int{15, 30, 60} {
		t.Run(fmt.Sprintf("%s every %ds", ruleFile, interval), func(t *testing.T) {
			l := &timeline{interval: interval}
			fill(l)
			file := filepath.Join(t.TempDir(), "test.yml")
			text := fmt.Appendf(nil, "rule_files: [%q]\nevaluation_interval: 15s\ntests:\n  - interval: %ds\n    input_series:\n%s    promql_expr_test:\n%s",
				rules, interval, &l.series, &l.exprs)
			if err := os.WriteFile(file, text, 0o600); err != nil {
				t.Fatal(err)
			}
			run(t, "promtool", "test", "rules", file)
		})
	}
}

func TestStallTiming(t *testing.T) {
	t.Parallel()
	const (
		partition = `consumergroup="g", topic="t", partition="0"`
		page      = `ALERTS{alertname="KafkaPartitionStalled", alertstate="firing"}`
		stalled   = onset + 2*poll + 120
		moved     = 1201
	)
	atEachScrapeInterval(t, "kafka.rules.yml", func(l *timeline) {
		during := func(from, value int) curve {
			return constant(absent).then(from, constant(value)).then(moved+poll, constant(absent))
		}
		l.add("poisonwatch_kafka_groups_complete", constant(1))
		l.add("poisonwatch_kafka_waiting_offset{"+partition+"}", during(onset+2*poll, 5))
		l.add("poisonwatch_kafka_stall_offset{"+partition+"}", during(stalled, 5))
		l.add("poisonwatch_kafka_stall_info{"+partition+`, cause="blocked"}`, during(stalled, 1))
		l.expect(stalled+59, page, false)
		l.expect(onset+300, page, true) // which leaves a minute for Alertmanager
		l.expect(moved, page, true)
		l.expect(moved+90, page, false)
	})
}

type floodCase struct {
	name    string
	counter curve
	second  curve // the counter of another instance, if there is one
	up      curve // source_up, if it is not always 1
	pagesBy int   // 0 for never
}

var floodCases = []floodCase{
	{name: "1000 a minute", counter: rate(1000, onset-1), pagesBy: onset + 90},
	{name: "one burst", counter: constant(7).then(onset, constant(1007)), pagesBy: onset + 90},
	{name: "the first records", counter: constant(absent).then(onset, constant(1000)), pagesBy: onset + 90},
	{name: "a burst in a missed scrape", counter: constant(0).then(onset, constant(5000)).gap(onset, onset+60, absent), pagesBy: onset + 120},
	{name: "a burst just after a restart", counter: constant(90000).then(onset-1, constant(0)).then(onset, constant(1000)), pagesBy: onset + 90},
	{
		name: "a burst just after the first scrape", pagesBy: onset + 90,
		counter: constant(absent).then(onset-1, constant(0)).then(onset, constant(1000)),
		up:      constant(absent).then(onset-1, constant(1)),
	},
	{
		name: "a flood across a new pod", pagesBy: onset + 90,
		counter: rate(2000, onset).then(900, constant(absent)),
		second:  constant(absent).then(1000, rate(2000, 1000)),
	},
	{
		name: "a flood across an outage", pagesBy: onset + 90,
		counter: rate(2000, onset).gap(760, 1400, absent),
		up:      constant(1).then(760, constant(0)).then(1400, constant(1)),
	},

	{name: "one", counter: constant(0).then(onset, constant(1))},
	{name: "a burst of 600", counter: constant(0).then(onset, constant(600))},
	{name: "600 first records", counter: constant(absent).then(onset, constant(600))},
	{name: "990 a minute", counter: rate(990, 0)},
	{name: "two exporters", counter: rate(600, 0), second: rate(600, 0)},
	{name: "a restart", counter: rate(900, -6000).then(onset, rate(900, onset))},
	{name: "an old count", counter: constant(90000)},
	{name: "failed scrapes", counter: rate(900, 0).gap(onset, onset+240, absent)},
	{name: "a pause of Prometheus", counter: rate(900, 0).gap(onset, onset+200, silent)},
	{name: "a long outage", counter: rate(900, 0).gap(300, 1200, absent), up: constant(1).then(300, constant(0)).then(1200, constant(1))},
	{
		name:    "the first scrape of an old exporter",
		counter: constant(absent).then(onset, constant(90000)),
		up:      constant(absent).then(onset, constant(1)),
	},
}

func TestFloodTiming(t *testing.T) {
	t.Parallel()
	for system, subject := range map[string]string{"kafka": `topic="t"`, "rabbitmq": `vhost="v", queue="q"`} {
		atEachScrapeInterval(t, system+".rules.yml", func(l *timeline) {
			for _, c := range floodCases {
				c.addTo(l, system, subject)
			}
		})
	}
}

func (c floodCase) addTo(l *timeline, system, subject string) {
	cluster := fmt.Sprintf("broker_cluster=%q", c.name)
	if c.up == nil {
		c.up = constant(1)
	}
	l.add(fmt.Sprintf(`poisonwatch_source_up{%s, instance="a", system=%q}`, cluster, system), c.up)
	counter := "poisonwatch_" + system + "_dead_letters_total{" + cluster + ", " + subject
	l.add(counter+`, instance="a"}`, c.counter)
	if c.second != nil {
		l.add(counter+`, instance="b"}`, c.second)
	}

	page := `{severity="critical", ` + cluster + "}"
	if c.pagesBy == 0 {
		l.expect(finish, "count_over_time(ALERTS"+page+"[1h])", false)
		return
	}
	l.expect(onset-1, "count_over_time(ALERTS"+page+"[1h])", false)
	l.expect(c.pagesBy, "ALERTS"+page, true)
	l.expect(finish, "changes(ALERTS_FOR_STATE"+page+"[1h]) == 0", true) // it fired only once
}
