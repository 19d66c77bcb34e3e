package main

//go:generate go test -run=TestFlagReference . -write-reference

import (
	"strings"
	"testing"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/promslog"
	promslogflag "github.com/prometheus/common/promslog/flag"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/dev/reference"
)

const flagsPreface = "# Flags\n\n" +
	"`--kafka.stall-after` is also the variable `POISONWATCH_KAFKA_STALL_AFTER`, and so on; `--help-long` names the variable of each flag that has one.\n" +
	"`--no-NAME` or `--NAME=false` turns a switch off. A value in lower case or in figures is the default.\n"

func TestFlagReferenceIsCurrent(t *testing.T) {
	cli := kingpin.New("poisonwatch", "")
	config.AddFlags(cli)
	promslogflag.AddFlags(cli, &promslog.Config{})
	var own strings.Builder
	for _, register := range commands {
		c := register(cli)
		model := c.clause.Model()
		own.WriteString("\n## `" + model.Name + "`\n\n" + reference.Text(model.Help) + "\n\n```sh\npoisonwatch " + c.example + "\n```\n" + flagTable(model.Flags))
	}
	shared := "\n## Shared flags\n\nEvery command accepts these. Most are also [keys of the file](config.md).\n" + flagTable(cli.Model().Flags)
	reference.Keep(t, "../../docs/reference/flags.md", "cmd/exporter and internal/config", flagsPreface+own.String()+shared)
}

func flagTable(flags []*kingpin.FlagModel) string {
	var rows strings.Builder
	for _, flag := range flags {
		// Socket activation exists only on Linux, and the page must be the same wherever it is written.
		if flag.Hidden || flag.Name == "help" || flag.Name == "web.systemd-socket" {
			continue
		}
		name := "--" + flag.Name
		if !flag.IsBoolFlag() {
			name += "=" + flag.FormatPlaceHolder()
		}
		rows.WriteString(reference.Row("`"+name+"`", reference.Text(flag.Help)))
	}
	if rows.Len() == 0 {
		return ""
	}
	return reference.Head("Flag", "Meaning") + rows.String()
}
