package app

import (
	"io"
	"net/http"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/report"
)

func (a *app) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", a.metricsHandler())
	// Neither probe depends on a broker: an exporter must stay in service to say that its broker is down.
	mux.Handle("GET /-/healthy", text("poisonwatch is healthy.\n"))
	mux.Handle("GET /-/ready", text("poisonwatch is ready.\n"))
	mux.Handle("/", report.Handler(a.reports, alerts.Runbooks()))
	return mux
}

func (a *app) reports() []findings.Source {
	var reports []findings.Source
	for _, source := range *a.sources.Load() {
		reports = append(reports, source.Report())
	}
	return reports
}

func text(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}
