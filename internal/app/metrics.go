package app

import (
	"log/slog"
	"net/http"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/poisonwatch/poisonwatch/collectors"
)

// maxScrapes bounds memory, since each scrape builds its own series. One more gets status 503.
const maxScrapes = 40

func (a *app) metricsHandler() http.Handler {
	// prometheus.Gatherers would hash and sort every series again, at several times the cost of building them.
	gather := func() ([]*dto.MetricFamily, error) {
		families, err := a.own.registry.Gather()
		return append(families, collectors.Gather(*a.sources.Load())...), err
	}
	// promhttp's own gzip would cost as much CPU as the poll and the encoding together.
	compress, err := gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.EnableZstd(false), gzhttp.MinSize(0))
	if err != nil {
		panic(err) // the options are constant
	}
	return compress(promhttp.HandlerFor(prometheus.GathererFunc(gather), promhttp.HandlerOpts{
		ErrorLog:            slog.NewLogLogger(a.logger.Handler(), slog.LevelDebug),
		ErrorHandling:       promhttp.ContinueOnError,
		MaxRequestsInFlight: maxScrapes,
		DisableCompression:  true,
	}))
}
