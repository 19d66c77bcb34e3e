package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kingpin/v2"

	"github.com/poisonwatch/poisonwatch/internal/config"
)

// commandName returns the subcommand that a line names, if any, even when the rest of the line is wrong.
func commandName(cli *kingpin.Application, args []string) string {
	parsed, err := cli.ParseContext(args)
	if parsed != nil && parsed.SelectedCommand != nil {
		return parsed.SelectedCommand.FullCommand()
	}
	if i := slices.IndexFunc(args, func(arg string) bool { return cli.GetCommand(arg) != nil }); err != nil && i >= 0 {
		return args[i]
	}
	return ""
}

// withSwitches turns --kafka.tls=true and --kafka.probe=off, as most programs take them, into kingpin's spelling.
func withSwitches(cli *kingpin.Application, args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		name, value, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		on, err := config.ParseSwitch(value)
		if flag := cli.GetFlag(name); err == nil && strings.HasPrefix(arg, "--") && flag != nil && flag.Model().IsBoolFlag() {
			args[i] = "--no-" + name
			if on {
				args[i] = "--" + name
			}
		}
	}
	return args
}

var (
	plainWord = regexp.MustCompile(`^[a-z]{1,12}$`)
	// gluedFlag is "--flag value" as one argument, the usual slip in a list of a container's arguments.
	gluedFlag = regexp.MustCompile(`^unknown long flag '(--[\w.-]*)[^\w.'-]`)
)

// usageError adds the way out to an error of kingpin's, and leaves out whatever may be part of a secret.
func usageError(err error, args []string) error {
	stray, isStray := strings.CutPrefix(err.Error(), "unexpected ")
	_, notSwitch := config.ParseSwitch(stray)
	switch glued := gluedFlag.FindStringSubmatch(err.Error()); {
	case glued != nil:
		err = fmt.Errorf("%s has more text after its name: write --flag=value", glued[1])
	case isStray && notSwitch == nil:
		err = errors.New("a switch takes no value: write --name to turn it on, or --no-name to turn it off")
	case isStray && stray == args[0] && plainWord.MatchString(stray):
		err = fmt.Errorf("unknown command %q", stray)
	case isStray:
		err = errors.New("an argument belongs to no flag: write --flag=value, with true or false for a switch, and quote a value that has spaces")
	}
	return fmt.Errorf("%w\nFor example: poisonwatch --kafka.broker=localhost:9092\nSee poisonwatch --help", err)
}
