package main

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/collectors"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// committed is a dashboard as Grafana reads it.
type committed struct {
	UID        string
	Templating struct {
		List []committedVariable
	}
	Panels []committedPanel
}

type committedVariable struct {
	Type, Name, Query string
	Multi             bool
}

type committedPanel struct {
	Type, Title, Description string
	Targets                  []query
	FieldConfig              struct {
		Defaults struct {
			Unit  string
			Links []struct{ URL string }
		}
	}
}

type query struct {
	Expr, LegendFormat string
	Range              bool
}

var (
	labelValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	legendLabel = regexp.MustCompile(`\{\{(\w+)}}`)
	linkedLabel = regexp.MustCompile(`\$\{__data\.fields\.(\w+):percentencode}`)
	// An escaped variable is safe only as the whole of a regular expression.
	safeVariable  = regexp.MustCompile(`=~"\$(\w+)"`)
	otherVariable = regexp.MustCompile(`\$\{?[a-z]`)
)

func load(t *testing.T, b board) committed {
	t.Helper()
	var d committed
	text, err := os.ReadFile(b.file())
	if err == nil {
		err = json.Unmarshal(text, &d)
	}
	if err != nil {
		t.Fatal(err)
	}
	d.Panels = slices.DeleteFunc(d.Panels, func(p committedPanel) bool { return p.Type == "row" })
	d.Templating.List = slices.DeleteFunc(d.Templating.List, func(v committedVariable) bool { return v.Type != "query" })
	return d
}

func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestFilesAreCurrent(t *testing.T) {
	for _, b := range boards {
		want, err := b.render()
		if err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(b.file()); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is stale (%v): run make generate", b.file(), err)
		}
	}
}

func TestMetricsAndLabelsExist(t *testing.T) {
	schema := lab.Schema{"ALERTS_FOR_STATE": {"alertname", "connector", "consumergroup", "topic", "partition", "vhost", "queue", "reason"}}
	for _, m := range collectors.Metrics() {
		schema[m.Name] = m.Labels
	}
	for _, b := range boards {
		d := load(t, b)
		for _, v := range d.Templating.List {
			parts := labelValues.FindStringSubmatch(v.Query)
			if err := schema.Check(parts[1], parts[2]); err != nil {
				t.Errorf("%s, variable %s: %v", d.UID, v.Name, err)
			}
		}
		for _, p := range d.Panels {
			var linked []string
			for _, link := range p.FieldConfig.Defaults.Links {
				linked = append(linked, captures(linkedLabel, link.URL)...)
			}
			for _, q := range p.Targets {
				if err := schema.Check(q.Expr, slices.Concat(linked, captures(legendLabel, q.LegendFormat))...); err != nil {
					t.Errorf("%s, %s: %v", d.UID, p.Title, err)
				}
			}
		}
	}
}

func TestPanelsExplainThemselves(t *testing.T) {
	for _, b := range boards {
		for _, p := range load(t, b).Panels {
			if p.Title == "" || p.Description == "" || p.FieldConfig.Defaults.Unit == "" || len(p.Targets) == 0 {
				t.Errorf("%s, %q lacks a title, a description, a unit or a query", b.uid, p.Title)
			}
		}
	}
}

func TestVariablesStayText(t *testing.T) {
	for _, b := range boards {
		d := load(t, b)
		escaped := map[string]bool{}
		check := func(expr string) {
			undeclared := slices.ContainsFunc(captures(safeVariable, expr), func(name string) bool { return !escaped[name] })
			if undeclared || otherVariable.MatchString(safeVariable.ReplaceAllString(expr, "")) {
				t.Errorf("%s: a variable is missing or not escaped in %s", d.UID, expr)
			}
		}
		for _, v := range d.Templating.List {
			check(v.Query)
			escaped[v.Name] = v.Multi
		}
		for _, p := range d.Panels {
			for _, q := range p.Targets {
				check(q.Expr)
			}
			for _, link := range p.FieldConfig.Defaults.Links {
				if len(captures(linkedLabel, link.URL)) != strings.Count(link.URL, "__data") {
					t.Errorf("%s, %s: a label is not encoded in %s", d.UID, p.Title, link.URL)
				}
			}
		}
	}
}
