package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/alecthomas/kingpin/v2"

	"github.com/poisonwatch/poisonwatch/internal/command/remedy"
	"github.com/poisonwatch/poisonwatch/internal/config"
)

// onlyForWatching are the shared flags that mean nothing to a command that looks once.
var onlyForWatching = []string{
	"web.", "log.", "config.check", "poll.", "storage.",
	"kafka.stall-after", "kafka.always-on", "kafka.detail", "kafka.probe", "kafka.groups.", "kafka.topics.", "kafka.max-series", "kafka.exporter-metrics",
	"kafka.sample-payloads", "kafka.payload-topics.",
	"rabbitmq.loop-after", "rabbitmq.stall-after", "rabbitmq.always-on", "rabbitmq.max-series",
}

var hiddenFromRemedies = append([]string{"schema-registry.", "rabbitmq.sample-headers"}, onlyForWatching...)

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

// runRemedy does what skip and replay have in common. With --output=json it prints the report, which a failed run has too once it has made its plan.
func runRemedy[Report remedy.SkipReport | remedy.QueueSkipReport | remedy.ReplayReport](env environment, f remedyFlags, run func(remedy.Options, config.Config) (*Report, error)) error {
	options := remedy.Options{Execute: f.execute, Force: f.force, Out: env.stdout, Progress: stepBar(env.stderr)}
	wantsJSON := strings.EqualFold(f.output, "json")
	switch {
	case wantsJSON && f.execute:
		options.Out = env.stderr // the JSON comes last, and the plan must be seen first
	case wantsJSON:
		options.Out = io.Discard
	case !strings.EqualFold(f.output, "table") && !strings.EqualFold(f.output, "text"):
		return fmt.Errorf("--output is %q: use table or json", f.output)
	}
	cfg, err := env.config()
	if err != nil {
		return err
	}
	report, err := run(options, cfg)
	if report == nil || !wantsJSON {
		return err
	}
	return errors.Join(err, writeJSON(env.stdout, report))
}
