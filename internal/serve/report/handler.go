package report

import (
	"cmp"
	"embed"
	"html/template"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

//go:embed web
var web embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"printable":     phrase.Printable,
	"state":         state,
	"sourceRunbook": sourceRunbook,
	"plot":          newPlot,
	"breakable":     breakable,
	"comma":         func(n int) string { return humanize.Comma(int64(n)) },
	"clock":         func(t time.Time) string { return t.UTC().Format("15:04:05 MST, 2 Jan") },
}).ParseFS(web, "web/*.html"))

// Site is the status page with its JSON, its page for each finding, and the runbooks.
type Site struct {
	// Now returns the latest findings, and the settings in effect.
	Now func() ([]findings.Source, config.Links)
	// Runbooks holds <AlertName>.md for each alert of the catalogue.
	Runbooks fs.FS
	// Program is how to run this binary from a shell. The pages use it if the settings have no command prefix.
	Program string
}

// Handler serves the site. Every link is relative, so a proxy may add a path prefix.
func (s Site) Handler() http.Handler {
	mux := http.NewServeMux()
	pages := inTurn{make(chan struct{}, pagesAtOnce)}
	mux.Handle("GET /{$}", pages.serve(func(w http.ResponseWriter, r *http.Request) {
		render(w, http.StatusOK, "status.html", newPage(s.pageSummary(), r.URL.Query()))
	}))
	mux.HandleFunc("GET /api/v1/findings", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = s.summary().WriteJSON(w) // fails only when the client has left
	})
	mux.Handle("GET /watched", pages.serve(func(w http.ResponseWriter, r *http.Request) {
		render(w, http.StatusOK, "watched.html", newWatchedPage(s.pageSummary(), r.URL.Query()))
	}))
	mux.Handle("GET /api/v1/watched", pages.serve(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = s.summary().writeWatchedJSON(w, parseFilter(r.URL.Query().Get("q"))) // it writes to memory
	}))
	mux.HandleFunc("GET /watched/{$}", redirect("../watched"))
	mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, web, "web/static/"+r.PathValue("file"))
	})
	mux.HandleFunc("GET /runbooks", redirect("runbooks/"))
	mux.Handle("GET /runbooks/{name...}", pages.serve(s.serveRunbook))
	mux.Handle("GET /findings/{name...}", pages.serve(s.serveFinding))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// redirect keeps the address relative, which http.Redirect would not.
func redirect(to string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", strings.TrimSuffix(to+"?"+r.URL.RawQuery, "?"))
		w.WriteHeader(http.StatusMovedPermanently)
	}
}

func (s Site) summary() Summary {
	sources, links := s.Now()
	summary := Summarize(time.Now(), sources)
	summary.Links = links
	return summary
}

func (s Site) pageSummary() Summary {
	summary := s.summary()
	summary.Links.CommandPrefix = cmp.Or(summary.Links.CommandPrefix, s.Program)
	return summary
}

// alertIn returns the alert that a request's path names, or nil, and the way up from that path to the status page.
func alertIn(r *http.Request) (alert *alerts.Alert, root string) {
	path := r.PathValue("name")
	return alerts.Named(strings.TrimSuffix(strings.TrimSuffix(path, "/"), ".md")), strings.Repeat("../", 1+strings.Count(path, "/"))
}

func (s Site) serveFinding(w http.ResponseWriter, r *http.Request) {
	alert, root := alertIn(r)
	if alert == nil {
		render(w, http.StatusNotFound, "runbook.html", runbookPage{frame: frame{Root: root, Title: "No such alert"}, Index: alerts.All()})
		return
	}
	in := newIncident(s.pageSummary(), alert, r.URL.Query())
	in.Root = root
	render(w, http.StatusOK, "finding.html", in)
}

func (s Site) serveRunbook(w http.ResponseWriter, r *http.Request) {
	alert, root := alertIn(r)
	switch {
	case r.PathValue("name") == "":
		render(w, http.StatusOK, "runbook.html", runbookPage{frame: frame{Root: root, Title: "Runbooks"}, Index: alerts.All()})
	case alert == nil:
		render(w, http.StatusNotFound, "runbook.html", runbookPage{frame: frame{Root: root, Title: "No such runbook"}, Index: alerts.All()})
	default:
		p, err := newRunbookPage(s.pageSummary(), s.Runbooks, alert, r.URL.Query())
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		p.Root = root
		render(w, http.StatusOK, "runbook.html", p)
	}
}

func render[T page | watchedPage | incident | runbookPage](w http.ResponseWriter, status int, name string, data T) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = templates.ExecuteTemplate(w, name, data) // fails only when the client has left
}
