package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

const (
	// More than mildInFull mild cards of one kind are folded: the first is shown, and the others are named in a few lines.
	mildInFull = 3
	foldLines  = 6
	foldWidth  = 110
)

// WriteTable writes the summary of a watch for a terminal: a row for each finding with its
// evidence and command below it, then the sources, then the verdict.
func (s Summary) WriteTable(w io.Writer, watched time.Duration) error {
	out := bufio.NewWriter(w)
	say := phrase.Lines{Out: out}.Say

	// A tabwriter would lose its columns at each line of evidence.
	titleWidth, clusterWidth := len("FINDING"), len("CLUSTER")
	for _, f := range s.findings {
		titleWidth = max(titleWidth, utf8.RuneCountInString(f.Title))
		clusterWidth = max(clusterWidth, utf8.RuneCountInString(f.Source.Name))
	}
	row := func(severity findings.Severity, title, cluster, where string) {
		say("%-8s  %-*s  %-*s  %s", severity, titleWidth, title, clusterWidth, cluster, where)
	}
	if len(s.findings) > 0 {
		row("SEVERITY", "FINDING", "CLUSTER", "WHERE")
	}
	for _, kind := range foldMild(fold(s.findings)) {
		f := kind[0]
		row(f.Severity, f.Title, f.Source.Name, cmp.Or(f.Where(), "-"))
		say("%10s%s", "", f.Evidence)
		if f.Culprit != nil && !strings.Contains(f.Evidence, f.Culprit.Detail) {
			say("%10s%s", "", f.Blamed())
		}
		if len(f.Others) > 0 {
			say("%10sThe same for %s of this group: %s", "", f.More(), f.listOthers())
		}
		next := f.Command
		if len(next) > 1 && next[1] == "check" && len(f.WayOut) > 0 { // which is what the reader has just run
			say("%10s%s", "", f.WayOut[0].Text)
			next = f.WayOut[0].Command
		}
		if len(next) > 0 {
			say("%10sNext: %s", "", s.Links.Shell(next))
		}
		for _, line := range listAlike(kind[1:]) {
			say("%10s%s", "", line)
		}
		say("")
	}

	for _, src := range s.sources {
		read := state(src)
		if src.Watching != "" {
			read += " (" + src.Watching + ")"
		}
		say("%s %s: %s", src.System, src.Name, read)
		for _, p := range src.Health.Problems {
			say("  %s", phrase.Describe(p))
		}
	}
	say("")
	say("%s. Watched for %s.", s.headline(), phrase.Span(watched))
	return out.Flush()
}

// listOthers reads as "orders:1, orders:2, and the rest in --output=json".
func (c card) listOthers() string {
	var names []string
	for _, f := range c.Named() {
		names = append(names, fmt.Sprintf("%s:%d", f.Topic, *f.Partition))
	}
	if len(c.Others) > len(names) {
		names = append(names, "and the rest in --output=json")
	}
	return strings.Join(names, ", ")
}

// foldMild gathers the many mild cards of one kind behind their first. Each other card is a list by itself.
func foldMild(cards []card) [][]card {
	type kind struct {
		severity findings.Severity
		title    string
		source   *findings.Source
	}
	alike := map[kind][]card{}
	for _, c := range cards {
		if k := (kind{c.Severity, c.Title, c.Source}); !c.isGrave() {
			alike[k] = append(alike[k], c)
		}
	}
	var lists [][]card
	for _, c := range cards {
		switch all := alike[kind{c.Severity, c.Title, c.Source}]; {
		case c.isGrave() || len(all) <= mildInFull:
			lists = append(lists, []card{c})
		case all[0].Finding == c.Finding:
			lists = append(lists, all)
		}
	}
	return lists
}

// listAlike names the subjects of folded cards.
func listAlike(cards []card) []string {
	if len(cards) == 0 {
		return nil
	}
	names := make([]string, len(cards))
	for i, c := range cards {
		names[i] = phrase.Printable(cmp.Or(c.Connector, c.Group, c.Queue, c.Topic))
	}
	lines := phrase.Wrap("The same for "+humanize.Comma(int64(len(cards)))+" more: "+strings.Join(names, ", "), foldWidth)
	if len(lines) > foldLines {
		return append(lines[:foldLines-1], "and the rest in --output=json")
	}
	return lines
}
