package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kingpin/v2"
)

// withCommand makes serve the default. Kingpin's own default command would swallow the error of a flag that lacks its value.
func withCommand(cli *kingpin.Application, args []string) []string {
	wantsHelp := slices.ContainsFunc(args, func(arg string) bool { return arg == "-h" || strings.HasPrefix(arg, "--help") })
	if parsed, _ := cli.ParseContext(args); wantsHelp || parsed != nil && parsed.SelectedCommand != nil {
		return args
	}
	return append([]string{"serve"}, args...)
}

// withSwitches turns --kafka.tls=true and --kafka.probe=false, as most programs take them, into kingpin's spelling.
func withSwitches(cli *kingpin.Application, args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		name, value, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		on, err := strconv.ParseBool(value)
		if flag := cli.GetFlag(name); err == nil && strings.HasPrefix(arg, "--") && flag != nil && flag.Model().IsBoolFlag() {
			args[i] = "--no-" + name
			if on {
				args[i] = "--" + name
			}
		}
	}
	return args
}

// plainWord is a stray argument that is safe to repeat: a mistyped command, not a URL or the rest of a password.
var plainWord = regexp.MustCompile(`^[a-z]{1,12}$`)

// usageError adds the way out to an error of kingpin's.
func usageError(err error) error {
	stray, isStray := strings.CutPrefix(err.Error(), "unexpected ")
	switch {
	case isStray && (stray == "true" || stray == "false"):
		err = errors.New("a switch takes no value: write --name to turn it on, or --no-name to turn it off")
	case isStray && !plainWord.MatchString(stray):
		err = errors.New("an argument belongs to no flag: write --flag=value, and quote a value that has spaces")
	}
	return fmt.Errorf("%w\nFor example: poisonwatch --kafka.broker=localhost:9092\nSee poisonwatch --help", err)
}

func hideFlags(cli *kingpin.Application, prefixes []string) {
	for _, flag := range cli.Model().Flags {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(flag.Name, prefix) }) {
			cli.GetFlag(flag.Name).Hidden()
		}
	}
}
