// Package scorecard stages incidents and their healthy look-alikes with real brokers and real clients, and scores
// what reaches the person on call. Run it with `make scorecard`. docs/evidence.md has the method.
package scorecard

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

var (
	speed        = flag.Int("speed", 0, "how many times faster than life to run; 1 is the default settings")
	rules        = flag.String("rules", "../../alerts", "the folder of the *.rules.yml to load")
	rowPattern   = flag.String("rows", "", "run only the rows whose names match this regular expression")
	except       = flag.String("except", "", "leave out the rows whose names match this regular expression")
	describeOnly = flag.Bool("describe-only", false, "give the exporter a Kafka user without Read, and fail only on false pages")
)

// row is one incident, or one healthy system that looks like an incident.
type row struct {
	name  string
	story string
	want  expectation
	// stage plays the story. It calls begin at the moment from which the expectation's times count.
	stage func(*scene)
	site  siteKind
	// note says how the row departs from life, if it is shortened or imitates a client.
	note string
}

func TestScorecard(t *testing.T) {
	if *speed == 0 {
		t.Skip("`make scorecard` runs this, and `make test` does after the other tests")
	}
	rows := chosenRows(t)
	w := startWorld(t, rows)
	results := make([]result, len(rows))
	var playing sync.WaitGroup
	for i, r := range rows {
		results[i] = result{row: r, fault: "its staging failed"}
		playing.Go(func() {
			t.Run(r.name, func(t *testing.T) { results[i] = w.play(t, r, fmt.Sprintf("row%03d", i)) })
		})
	}
	playing.Wait()

	writeTable(os.Stdout, results)
	known := knownFailures(t)
	for _, r := range results {
		switch listed := slices.Contains(known, r.name); {
		case *describeOnly && !r.began.IsZero() && !r.falsePage:
			// The table shows what is missed without Read.
		case r.fault != "" && !listed:
			t.Errorf("%s: %s\n%s", r.name, r.fault, r.evidence)
		case r.fault == "" && listed:
			t.Errorf("%s is right now: take it out of %s", r.name, knownFailuresFile)
		}
	}
}

func allRows() []row {
	return slices.Concat(kafkaRows, onNode(rabbitMQRows), onCluster(rabbitMQRows),
		withoutStatistics(rabbitMQRows, plainSite, plainRows), withoutStatistics(onCluster(rabbitMQRows), plainClusterSite, plainClusterRows))
}

func chosenRows(t *testing.T) []row {
	pattern, err := regexp.Compile(*rowPattern)
	must(t, err)
	unwanted, err := regexp.Compile(cmp.Or(*except, "^$"))
	must(t, err)
	rows := slices.DeleteFunc(allRows(), func(r row) bool { return !pattern.MatchString(r.name) || unwanted.MatchString(r.name) })
	if _, err := exec.LookPath(lab.FlinkHost); err != nil {
		rows = slices.DeleteFunc(rows, func(r row) bool { return strings.HasPrefix(r.name, "kafka-flink-") })
	}
	if len(rows) == 0 {
		t.Fatalf("no row's name matches %q", *rowPattern)
	}
	return rows
}

const knownFailuresFile = "known-failures.txt"

func knownFailures(t *testing.T) (names []string) {
	for line := range strings.Lines(read(t, knownFailuresFile)) {
		if name := strings.TrimSpace(line); name != "" && !strings.HasPrefix(name, "#") {
			names = append(names, name)
		}
	}
	return names
}

func TestKnownFailuresNameRows(t *testing.T) {
	for _, name := range knownFailures(t) {
		if !slices.ContainsFunc(allRows(), func(r row) bool { return r.name == name }) {
			t.Errorf("%s names %q, which is no row", knownFailuresFile, name)
		}
	}
}

// play stages a row and watches it side by side, and returns when the watch is over. The id is part of every
// group, topic and virtual host of the row, which is how its notifications are told from the others'.
func (w *world) play(t *testing.T, r row, id string) result {
	time.Sleep(time.Until(w.sites[r.site].started))
	s := newScene(t, w, r, id)
	s.meanwhile(func() { r.stage(s) })
	defer s.background.Wait()
	defer s.end()

	var seen observations
	for !s.watchedFor(max(r.want.watch, r.want.by+grace())) {
		if s.beganAt.Load() == nil && time.Since(s.started) > scaled(2*exporterRestartAt) {
			t.Error("the story never reached its begin")
		}
		if t.Failed() {
			t.FailNow()
		}
		time.Sleep(scaled(time.Second))
		seen.update(w, id, time.Now())
	}
	seen.addPendingTickets(t, w, id, r.want.watch)
	seen.addBaselines(t, w, id)
	out := judge(r, seen, s.began())
	if out.fault != "" {
		out.evidence = w.evidence(t, r.site, id)
	}
	return out
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	must(t, err)
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
