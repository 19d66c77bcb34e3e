// Command exporter is poisonwatch: it finds the damage that one bad message does in Kafka and RabbitMQ.
package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/promslog"
	promslogflag "github.com/prometheus/common/promslog/flag"
	"github.com/prometheus/common/version"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/serve/hangup"
)

// commands each register one subcommand and its own flags.
var commands = []func(*kingpin.Application) command{
	serveCommand,
	checkCommand,
	explainCommand,
	skipCommand,
	replayCommand,
	savedCommand,
	rulesCommand,
}

type command struct {
	clause *kingpin.CmdClause
	// run returns the exit code, or an error to print. Its context ends on SIGINT or SIGTERM.
	run func(context.Context, environment) (int, error)
	// errorCode is the exit code of an error, in usage or from run. Zero means 1.
	errorCode int
	// example follows "poisonwatch" in its help.
	example string
	// hides are the prefixes of shared flags that mean nothing to this command, to keep them out of its help.
	hides []string
}

// environment is what every command is given.
type environment struct {
	stdout, stderr io.Writer
	logger         *slog.Logger
	// config reads the source flags and the file.
	config func() (config.Config, error)
	// offlineConfig is config for a command that connects to nothing.
	offlineConfig func() (config.Config, error)
}

// gcPercent replaces Go's default of 100. A lower value lowers the peak of memory. This one is still high enough
// that Go seldom starts a collection between the two that a Kafka poll forces (see watch.collectGarbage).
const gcPercent = 80

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	os.Exit(run(os.Args[1:], os.Stdout, os.Stderr))
}

func run(args []string, stdout, stderr io.Writer) int {
	// Signals come first of all, because one that nothing catches kills the process.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	if build, ok := debug.ReadBuildInfo(); ok && version.Version == "" {
		version.Version = build.Main.Version // go install passes no linker flags
	}
	kingpin.EnableFileExpansion = false // a group or a password may start with @
	cli := kingpin.New("poisonwatch", "Finds the damage that one bad message does in Kafka and RabbitMQ.").
		DefaultEnvars().UsageWriter(stdout).Version(version.Print("poisonwatch"))
	cli.HelpFlag.Short('h').NoEnvar()
	cli.VersionFlag.NoEnvar()
	sources := config.AddFlags(cli)
	logging := &promslog.Config{Writer: stderr}
	promslogflag.AddFlags(cli, logging)

	byName := map[string]command{}
	for _, register := range commands {
		c := register(cli)
		byName[c.clause.FullCommand()] = c
	}
	line := withSwitches(cli, args)
	if len(line) > 0 && line[0] == "help" {
		line = append(line[1:], "--help")
	}
	name := commandName(cli, line)
	if slices.ContainsFunc(line, isHelp) {
		if name == "help" {
			name = ""
		}
		help{cli, name, byName[cmp.Or(name, "serve")], slices.Contains(line, "--help-long")}.write(stdout)
		return 0
	}
	// Kingpin's own default command would swallow the error of a flag that lacks its value.
	if name == "" {
		name, line = "serve", append([]string{"serve"}, line...)
	}
	if name != "serve" {
		hangup.Release() // other commands end with their terminal
	}
	chosen := byName[name]
	fail := func(err error) int {
		fmt.Fprintln(stderr, "poisonwatch: error:", err)
		return cmp.Or(chosen.errorCode, 1)
	}
	if _, err := cli.Parse(line); err != nil {
		return fail(usageError(err, args))
	}

	code, err := chosen.run(ctx, environment{stdout: stdout, stderr: stderr, logger: promslog.New(logging), config: sources.Load, offlineConfig: sources.LoadOffline})
	if err != nil {
		return fail(err)
	}
	return code
}
