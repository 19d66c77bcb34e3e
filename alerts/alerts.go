// Package alerts holds the alert pack: the rule files and a runbook for each alert.
package alerts

import (
	"embed"
	"io/fs"
)

//go:embed runbooks/*.md
var files embed.FS

// Runbooks returns the runbooks, each as <AlertName>.md in the root.
func Runbooks() fs.FS {
	runbooks, _ := fs.Sub(files, "runbooks") // fails only on a malformed path
	return runbooks
}
