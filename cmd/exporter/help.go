package main

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kingpin/v2"

	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

const (
	helpWidth  = 120
	flagColumn = 34
)

// loginFlag matches the many flags that only say how to connect.
var loginFlag = regexp.MustCompile(`\.(tls|sasl|username|password|token-file)|^schema-registry\.`)

func isHelp(arg string) bool { return arg == "-h" || arg == "--help" || arg == "--help-long" }

// help is the help of one command, or of the whole program if it has no name.
type help struct {
	cli  *kingpin.Application
	name string
	command
	// long describes the flags for logins too, and names each flag's variable.
	long bool
}

// write puts the command's own flags first, so that they are on the first screen.
func (h help) write(w io.Writer) {
	if h.name == "" {
		fmt.Fprintf(w, "usage: poisonwatch [COMMAND] [FLAGS]\n\n%s\n\nCommands, each with its own --help:\n", h.cli.Help)
		for _, c := range h.cli.Model().Commands {
			if c.Name != "help" {
				writeEntry(w, c.Name, c.Help, len("  explain  "))
			}
		}
	} else {
		fmt.Fprintf(w, "usage: poisonwatch %s [FLAGS]\n\n%s\n", h.name, strings.Join(phrase.Wrap(h.clause.Model().Help, helpWidth), "\n"))
	}
	fmt.Fprintf(w, "\nExample:\n  poisonwatch %s\n\nFlags:\n", h.example)

	var logins []*kingpin.FlagModel
	for _, flag := range slices.Concat(h.clause.Model().Flags, h.cli.Model().Flags) {
		switch {
		case flag.Hidden || flag.Name == "help" || flag.Name == "version" && h.name != "":
		case slices.ContainsFunc(h.hides, func(prefix string) bool { return strings.HasPrefix(flag.Name, prefix) }) && h.clause.GetFlag(flag.Name) == nil:
		case loginFlag.MatchString(flag.Name):
			logins = append(logins, flag)
		default:
			h.writeFlag(w, flag)
		}
	}
	if len(logins) == 0 {
		return
	}
	if h.long || h.name == "" {
		fmt.Fprint(w, "\nLogins, TLS and the schema registry:\n")
		for _, flag := range logins {
			h.writeFlag(w, flag)
		}
	} else {
		fmt.Fprint(w, "\nLogins, TLS and the schema registry, which --help-long describes:\n")
		var names []string
		for _, flag := range logins {
			names = append(names, "--"+flag.Name)
		}
		writeEntry(w, "", strings.Join(names, " "), 2)
	}
	fmt.Fprint(w, "\nGive a secret in a file or in its flag's variable, such as POISONWATCH_KAFKA_SASL_PASSWORD. --no-NAME turns a switch off.\n")
}

func (h help) writeFlag(w io.Writer, flag *kingpin.FlagModel) {
	name, text := "--"+flag.Name, flag.Help
	if !flag.IsBoolFlag() {
		name += "=" + flag.FormatPlaceHolder()
	}
	if h.long && flag.Envar != "" {
		text += " ($" + flag.Envar + ")"
	}
	writeEntry(w, name, text, flagColumn)
}

// writeEntry writes a name, and a text that starts in a column.
func writeEntry(w io.Writer, name, text string, column int) {
	if name != "" && len(name)+3 > column {
		fmt.Fprintf(w, "  %s\n", name)
		name = ""
	}
	for _, line := range phrase.Wrap(text, helpWidth-column) {
		fmt.Fprintf(w, "  %-*s%s\n", column-2, name, line)
		name = ""
	}
}
