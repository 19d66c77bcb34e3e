package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/poisonwatch/poisonwatch/internal/command/remedy"
)

// hiddenFromRemedies are the shared flags that mean nothing to skip and replay.
var hiddenFromRemedies = []string{
	"web.", "log.", "config.check", "poll.", "storage.", "schema-registry.",
	"kafka.stall-after", "kafka.always-on", "kafka.detail", "kafka.probe", "kafka.groups.", "kafka.topics.", "kafka.max-series", "kafka.exporter-metrics",
	"kafka.sample-payloads", "kafka.payload-topics.",
	"rabbitmq.loop-after", "rabbitmq.stall-after", "rabbitmq.always-on", "rabbitmq.sample-headers", "rabbitmq.max-series",
}

// remedyFlags are the flags that skip and replay share.
type remedyFlags struct {
	execute, force bool
	output         string
}

// register keeps the two switches out of the environment, where a forgotten variable would turn a dry run into a real one.
func (f *remedyFlags) register(clause *kingpin.CmdClause) {
	clause.Flag("execute", "Do it. Without this, the command only says what it would do.").NoEnvar().BoolVar(&f.execute)
	clause.Flag("force", "Accept a harm that the dry run has named.").NoEnvar().BoolVar(&f.force)
	clause.Flag("output", "How to print the result: table or json.").Default("table").StringVar(&f.output)
}

func (f remedyFlags) wantsJSON() bool { return strings.EqualFold(f.output, "json") }

func (f remedyFlags) options(env environment) (remedy.Options, error) {
	options := remedy.Options{Execute: f.execute, Force: f.force, Out: env.stdout, Progress: stepBar(env.stderr)}
	switch {
	case f.wantsJSON() && f.execute:
		options.Out = env.stderr // the JSON comes last, and the plan must be seen first
	case f.wantsJSON():
		options.Out = io.Discard
	case !strings.EqualFold(f.output, "table") && !strings.EqualFold(f.output, "text"):
		return options, fmt.Errorf("--output is %q: use table or json", f.output)
	}
	return options, nil
}

// finishRemedy prints a report as JSON if that was asked for. A failed run has one too, once it has made its plan.
func finishRemedy[Report remedy.SkipReport | remedy.QueueSkipReport | remedy.ReplayReport](env environment, f remedyFlags, report *Report, failure error) error {
	if report == nil || !f.wantsJSON() {
		return failure
	}
	return errors.Join(failure, writeJSON(env.stdout, report))
}

// stepBar returns a function that draws the progress of one step after another, if w is a terminal.
func stepBar(w io.Writer) func(step string, done, total int64) {
	if file, ok := w.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return func(string, int64, int64) {}
	}
	var bar *progressbar.ProgressBar
	current := ""
	return func(step string, done, total int64) {
		if step != current && bar != nil {
			_ = bar.Finish()
			bar = nil
		}
		if current = step; step == "" {
			return
		}
		if total == 0 {
			total = -1 // a spinner
		}
		if bar == nil {
			bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(w), progressbar.OptionClearOnFinish(), progressbar.OptionShowCount(),
				progressbar.OptionSetDescription(step), progressbar.OptionSetWidth(30), progressbar.OptionThrottle(100*time.Millisecond))
		}
		_ = bar.Set64(done)
	}
}
