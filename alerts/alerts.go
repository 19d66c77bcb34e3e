// Package alerts holds the alert pack: the rule files and a runbook for each alert.
package alerts

import (
	"embed"
	"io/fs"
)

var (
	//go:embed *.rules.yml
	rules embed.FS
	//go:embed runbooks/*.md
	runbooks embed.FS
)

// Rules returns the Prometheus rule files, each as <name>.rules.yml in the root.
func Rules() fs.FS { return rules }

// Runbooks returns the runbooks, each as <AlertName>.md in the root.
func Runbooks() fs.FS {
	root, _ := fs.Sub(runbooks, "runbooks") // fails only on a malformed path
	return root
}
