// Package alerts holds the alert pack: the catalogue of alerts, and a runbook for each.
// The rule files and the manual's table are generated from the catalogue, and from a template for the few alerts that Prometheus judges.
package alerts

import (
	"embed"
	"io/fs"
)

//go:generate go run ../internal/dev/rulesgen

var (
	//go:embed runbooks/*.md
	runbooks embed.FS
	//go:embed templates
	templates embed.FS
)

// Runbooks returns the runbooks, each as <AlertName>.md in the root.
func Runbooks() fs.FS {
	root, _ := fs.Sub(runbooks, "runbooks") // fails only on a malformed path
	return root
}

// Templates returns the rules that are not made from the catalogue alone, each as <AlertName>.yml in the root.
func Templates() fs.FS {
	root, _ := fs.Sub(templates, "templates") // fails only on a malformed path
	return root
}
