package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kingpin/v2"
)

// plainWord is a stray argument that is safe to repeat: a mistyped command, not a URL or the rest of a password.
var plainWord = regexp.MustCompile(`^[a-z]{1,12}$`)

// usageError adds the way out to an error of kingpin's.
func usageError(err error) error {
	stray, isStray := strings.CutPrefix(err.Error(), "unexpected ")
	switch {
	case isStray && (stray == "true" || stray == "false"):
		err = errors.New("a switch takes no value: write --kafka.tls to turn it on, or --no-kafka.tls to turn it off")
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
