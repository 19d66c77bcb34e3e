// Package reference keeps the pages of docs/reference whose sources only a package's own tests can see.
package reference

import (
	"flag"
	"os"
	"strings"
	"testing"
)

var write = flag.Bool("write-reference", false, "rewrite the page under docs/reference, as `make generate` does")

// Keep fails unless the page at path is the text, below a line that names its source. With -write-reference it writes the page.
func Keep(t *testing.T, path, source, text string) {
	t.Helper()
	text = "<!-- Written by `make generate`, from " + source + ". -->\n\n" + text
	if *write {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != text {
		t.Errorf("%s is stale (%v): run make generate", path, err)
	}
}

// Row is one line of a Markdown table.
func Row(cells ...string) string {
	var row strings.Builder
	for _, cell := range cells {
		row.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
	}
	return row.String() + "|\n"
}

// Head begins a Markdown table, after a blank line.
func Head(titles ...string) string {
	return "\n" + Row(titles...) + strings.Repeat("|---", len(titles)) + "|\n"
}

// Text keeps the asterisks and angle brackets of plain text from being read as Markdown.
func Text(plain string) string {
	return strings.NewReplacer("*", `\*`, "<", `\<`).Replace(plain)
}
