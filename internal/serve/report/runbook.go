package report

import (
	"html/template"
	"io/fs"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/poisonwatch/poisonwatch/alerts"
)

// runbookPage is the data of runbook.html.
type runbookPage struct {
	frame
	Body template.HTML // empty on the index
	// Incident is nil unless the runbook was opened from a finding.
	Incident *incident
	// Open are the alert's findings, for a reader who came without one to choose from.
	Open  []card
	Index []*alerts.Alert
}

// newRunbookPage returns the runbook of an alert, filled in for the finding that the query names, if any.
func newRunbookPage(s Summary, runbooks fs.FS, alert *alerts.Alert, query url.Values) (runbookPage, error) {
	p := runbookPage{frame: frame{Title: alert.Name}}
	code := codeRenderer{placeholders{links: s.Links}}
	if !query.Has("broker_cluster") {
		p.Open = clip(fold(slices.DeleteFunc(s.everything(), func(f sourced) bool { return f.Alert != alert.Name || string(f.Severity) != string(alert.Severity) })), asideSize).Shown
	}
	if len(p.Open) == 1 { // a notification's link to the runbook has no names
		query, _ = url.ParseQuery(p.Open[0].Source.Query(p.Open[0].Subject)) // Query has escaped them
	}
	var names string
	if query.Has("broker_cluster") {
		p.Incident = new(newIncident(s, alert, query))
		code.placeholders, names = placeholdersOf(*p.Incident), p.Incident.Query()
	}
	source, err := fs.ReadFile(runbooks, alert.Name+".md")
	if err != nil {
		return p, err
	}
	var body strings.Builder
	markdown := goldmark.New(goldmark.WithExtensions(extension.Table),
		goldmark.WithParserOptions(parser.WithASTTransformers(util.Prioritized(keepNames(names), 0))),
		goldmark.WithRendererOptions(renderer.WithNodeRenderers(util.Prioritized(code, 0))))
	err = markdown.Convert(source, &body)
	p.Body = template.HTML(body.String()) //nolint:gosec // goldmark leaves raw HTML out, and codeRenderer escapes the names
	return p, err
}

// keepNames is a query that it adds to each link to another runbook.
type keepNames string

func (names keepNames) Transform(document *ast.Document, _ text.Reader, _ parser.Context) {
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // it returns no error
		if link, isLink := node.(*ast.Link); isLink && entering && names != "" {
			page, fragment, _ := strings.Cut(string(link.Destination), "#")
			if alerts.Named(strings.TrimSuffix(page, ".md")) != nil {
				link.Destination = []byte(strings.TrimSuffix(page+"?"+string(names)+"#"+fragment, "#"))
			}
		}
		return ast.WalkContinue, nil
	})
}

// codeRenderer fills in a runbook's code, and gives a Copy button to each command that then runs as it stands.
type codeRenderer struct{ placeholders }

// codeView is the data of the "code block" and "code span" templates.
type codeView struct {
	Text     string
	Copyable bool
}

// wholeCommand tells a command in running text from the mere name of one.
var wholeCommand = regexp.MustCompile(`^poisonwatch \w+ .*--(kafka\.broker|rabbitmq\.url)=`)

func (c codeRenderer) RegisterFuncs(register renderer.NodeRendererFuncRegisterer) {
	register.Register(ast.KindFencedCodeBlock, func(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		code, complete := c.fill(strings.TrimRight(string(node.Lines().Value(source)), "\n"))
		return ast.WalkContinue, templates.ExecuteTemplate(w, "code block", codeView{code, complete})
	})
	register.Register(ast.KindCodeSpan, func(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		var written string
		for child := node.FirstChild(); child != nil; child = child.NextSibling() {
			written += strings.ReplaceAll(string(child.(*ast.Text).Value(source)), "\n", " ")
		}
		view := codeView{Text: written}
		if strings.Contains(written, " ") { // a placeholder by itself is being explained, not used
			view.Text, view.Copyable = c.fill(written)
			view.Copyable = view.Copyable && wholeCommand.MatchString(written)
		}
		return ast.WalkSkipChildren, templates.ExecuteTemplate(w, "code span", view)
	})
}

var wordStart = regexp.MustCompile(`([a-z]|MQ)([A-Z][a-z])`)

// breakable lets a narrow screen break an alert's name between its words.
func breakable(name string) template.HTML {
	return template.HTML(wordStart.ReplaceAllString(template.HTMLEscapeString(name), "$1<wbr>$2")) //nolint:gosec // it is escaped first
}
