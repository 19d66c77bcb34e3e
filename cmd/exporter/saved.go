package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/alecthomas/kingpin/v2"

	"github.com/poisonwatch/poisonwatch/internal/command/savefile"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// savedCommand gets a file out of a container that has no shell, no cat and no tar.
func savedCommand(cli *kingpin.Application) command {
	clause := cli.Command("saved", "List the files that --save wrote in the working directory, or print one.")
	path := clause.Flag("file", "The file to print, with its keys and values.").NoEnvar().String()
	return command{
		clause:  clause,
		example: "saved --file=orders-5.jsonl",
		hides:   []string{"web.", "log.", "config.", "cluster", "poll.", "storage.", "schema-registry.", "kafka.", "rabbitmq."},
		run: func(_ context.Context, env environment) (int, error) {
			if *path == "" {
				return 0, listSaved(env.stdout)
			}
			return 0, savefile.Print(*path, env.stdout)
		},
	}
}

func listSaved(out io.Writer) error {
	entries, err := os.ReadDir(".")
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") && savefile.Check(entry.Name()) == nil {
			_, failure := fmt.Fprintln(out, phrase.Printable(entry.Name()))
			err = errors.Join(err, failure)
		}
	}
	return err
}
