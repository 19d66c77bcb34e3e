package report

import (
	"embed"
	"html/template"
	"io/fs"
	"net/http"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

//go:embed web
var web embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"printable":   phrase.Printable,
	"shell":       phrase.ShellCommand,
	"coordinates": findings.Subject.Coordinates,
	"state":       state,
	"plot":        newPlot,
}).ParseFS(web, "web/*.html"))

// Handler serves the status page at /, its JSON at /api/v1/findings, and the Markdown files
// of runbooks at /runbooks/. Every link is relative, so a proxy may add a path prefix.
func Handler(sources func() []findings.Source, runbooks fs.FS) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		render(w, "status.html", newPage(Summarize(time.Now(), sources()), r.URL.Query()))
	})
	mux.HandleFunc("GET /api/v1/findings", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = Summarize(time.Now(), sources()).WriteJSON(w) // fails only when the client has left
	})
	mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, web, "web/static/"+r.PathValue("file"))
	})
	mux.HandleFunc("GET /runbooks", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "runbooks/") // http.Redirect would make it absolute
		w.WriteHeader(http.StatusMovedPermanently)
	})
	mux.HandleFunc("GET /runbooks/{name...}", func(w http.ResponseWriter, r *http.Request) {
		serveRunbook(w, runbooks, r.PathValue("name"))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func render[T page | runbookPage](w http.ResponseWriter, name string, data T) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = templates.ExecuteTemplate(w, name, data) // fails only when the client has left
}
