package app

import (
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/serve/report"
)

func (a *app) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", &scrapes{app: a})
	// Neither probe depends on a broker: an exporter must stay in service to say that its broker is down.
	mux.Handle("GET /-/healthy", text("poisonwatch is healthy.\n"))
	mux.Handle("GET /-/ready", text("poisonwatch is ready.\n"))
	mux.Handle("/", report.Site{Now: a.reports, Runbooks: alerts.Runbooks(), Program: program()}.Handler())
	return refuseBodies(a.underExternalPath(mux))
}

func (a *app) reports() ([]findings.Source, config.Links) {
	var reports []findings.Source
	for _, source := range *a.sources.Load() {
		reports = append(reports, source.Report())
	}
	return reports, *a.links.Load()
}

// underExternalPath also answers under the external URL's path, for a proxy that passes it on.
func (a *app) underExternalPath(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		external, _ := url.Parse(string(a.links.Load().ExternalURL)) // the configuration has parsed it
		switch prefix := external.Path; {
		case prefix != "" && r.URL.Path == prefix && prefix != "/metrics":
			http.Redirect(w, r, prefix+"/", http.StatusFound)
		case prefix != "" && strings.HasPrefix(r.URL.Path, prefix+"/"):
			http.StripPrefix(prefix, routes).ServeHTTP(w, r)
		default:
			routes.ServeHTTP(w, r)
		}
	})
}

// refuseBodies turns away a request that promises a body, which no route takes.
// The server would wait for the body before it answered, and meanwhile the request would hold a scrape's place.
func refuseBodies(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength == 0 || r.Method != http.MethodGet && r.Method != http.MethodHead {
			routes.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Connection", "close")
		http.Error(w, "poisonwatch takes no request body.", http.StatusBadRequest)
	})
}

// program is how a shell on this machine runs this binary.
func program() string {
	path, err := os.Executable()
	if _, notOnPath := exec.LookPath("poisonwatch"); err != nil || notOnPath == nil {
		return "poisonwatch"
	}
	return phrase.ShellCommand([]string{path})
}

func text(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}
