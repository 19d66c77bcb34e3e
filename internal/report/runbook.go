package report

import (
	"html/template"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
)

var markdown = goldmark.New(goldmark.WithExtensions(extension.Table))

// Runbook returns the path of the finding's runbook, relative to the status page.
func (f sourced) Runbook() string {
	if f.Alert == "" {
		return ""
	}
	return "runbooks/" + f.Alert
}

type runbookPage struct {
	Root   string // the way up to the status page
	Title  string
	Body   template.HTML // empty on the index
	Alerts []string
}

// serveRunbook answers with the runbook at path, or with the index.
func serveRunbook(w http.ResponseWriter, runbooks fs.FS, path string) {
	p := runbookPage{Root: strings.Repeat("../", 1+strings.Count(path, "/")), Title: "Runbooks"}
	files, _ := fs.Glob(runbooks, "*.md") // fails only on a bad pattern
	for _, file := range files {
		p.Alerts = append(p.Alerts, strings.TrimSuffix(file, ".md"))
	}
	name := strings.TrimSuffix(strings.TrimSuffix(path, "/"), ".md")
	switch i := slices.IndexFunc(p.Alerts, func(alert string) bool { return strings.EqualFold(alert, name) }); {
	case i >= 0:
		body, err := renderMarkdown(runbooks, files[i])
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		p.Title, p.Body = p.Alerts[i], body
	case name != "":
		p.Title = "No such runbook"
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(http.StatusNotFound)
	}
	render(w, "runbook.html", p)
}

func renderMarkdown(files fs.FS, name string) (template.HTML, error) {
	source, err := fs.ReadFile(files, name)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = markdown.Convert(source, &out)
	return template.HTML(out.String()), err //nolint:gosec // goldmark leaves raw HTML out
}
