// Package phrase words names, numbers and commands for a person to read. Text from a broker stays plain text in all of them.
package phrase

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

var keepQuotes = strings.NewReplacer(`\"`, `"`, `\\`, `\`)

// Printable spells out control characters and bad UTF-8, so that text from a broker cannot drive a terminal.
func Printable(text string) string { return keepQuotes.Replace(escape(text)) }

func escape(text string) string {
	quoted := strconv.QuoteToGraphic(text)
	return quoted[1 : len(quoted)-1]
}

// ShellCommand joins arguments into one printable line that is safe to paste into a POSIX shell.
func ShellCommand(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		if Printable(arg) == arg {
			words[i] = shellescape.Quote(arg)
			continue
		}
		// With no quote inside it, $'...' is still one inert word in a shell too old to decode it.
		words[i] = "$'" + strings.ReplaceAll(escape(arg), "'", `\x27`) + "'"
	}
	return strings.Join(words, " ")
}

// Command is a poisonwatch command, such as explain, for the cluster that the flags reach.
func Command(name string, flags []string, arguments ...string) []string {
	return slices.Concat([]string{"poisonwatch", name}, flags, arguments)
}

// Quoted lists the first names for a sentence, and counts the rest.
func Quoted(names []string) string {
	const shown = 20
	var words []string
	for _, name := range names[:min(len(names), shown)] {
		words = append(words, strconv.Quote(name))
	}
	if more := len(names) - shown; more > 0 {
		words = append(words, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(words, ", ")
}

// Lines prints text in which anything may have come from a broker.
type Lines struct{ Out io.Writer }

// Say prints one line.
func (l Lines) Say(format string, args ...any) {
	fmt.Fprintln(l.Out, Printable(fmt.Sprintf(format, args...)))
}

// Table aligns rows of cells, with a dash for an empty one.
func (l Lines) Table(rows [][]string) {
	table := tabwriter.NewWriter(l.Out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(table, "\t", Printable(cmp.Or(cell, "-")))
		}
		fmt.Fprintln(table)
	}
	table.Flush()
}

// Describe words a problem on one printable line: what could not be read, why, and the fix.
func Describe(p snapshot.Problem) string {
	line := fmt.Sprintf("could not read %s: %s", p.What, p.Cause)
	if p.Optional {
		line = "optional: " + line
	}
	if p.Fix != "" {
		line += ". Fix: " + p.Fix
	}
	return Printable(line)
}

// ProblemsError describes the problems that are not optional. It is nil if there are none.
func ProblemsError(problems ...snapshot.Problem) error {
	var errs []error
	for _, p := range problems {
		if !p.Optional {
			errs = append(errs, errors.New(Describe(p)))
		}
	}
	return errors.Join(errs...)
}

// Count puts a number before a noun with a regular plural: "1 record", "2,000 records".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// Span writes a duration to the second, with days where they apply.
func Span(d time.Duration) string { return model.Duration(max(d, 0).Round(time.Second)).String() }

// Wrap breaks a text between words into lines of at most width bytes. A longer word has a line to itself.
func Wrap(text string, width int) []string {
	var lines []string
	for _, word := range strings.Fields(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// Spoken writes a duration in words, with its two largest units: "6 minutes", "2 hours 2 minutes".
func Spoken(d time.Duration) string {
	units := []struct {
		length time.Duration
		name   string
	}{{24 * time.Hour, "day"}, {time.Hour, "hour"}, {time.Minute, "minute"}, {time.Second, "second"}}
	d = max(d, 0).Round(time.Second)
	for len(units) > 1 && d < units[0].length {
		units = units[1:]
	}
	words := Count(int64(d/units[0].length), units[0].name)
	if rest := d % units[0].length; len(units) > 1 && rest >= units[1].length {
		words += " " + Count(int64(rest/units[1].length), units[1].name)
	}
	return words
}
