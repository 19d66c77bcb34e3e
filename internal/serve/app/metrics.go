package app

import (
	"bytes"
	"io"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/common/expfmt"

	"github.com/poisonwatch/poisonwatch/internal/serve/exposition"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

// ownMetricsMaxAge is how old the exporter's figures about its own process may be in a scrape.
const ownMetricsMaxAge = 5 * time.Second

// scrapes serves /metrics. One request at a time builds the answer, compressed, and later requests share that answer until
// a source has news. So any number of scrapes cost the memory of one, and a slow client holds no lock.
type scrapes struct {
	app *app

	mu       sync.Mutex
	gzipped  []byte
	builtAt  time.Time
	editions []watch.Edition
	reloads  int64
}

// acceptsGzip matches an Accept-Encoding header that names gzip, unless it gives it the weight 0.
var acceptsGzip = regexp.MustCompile(`(?i)\bgzip\s*($|,|;\s*q=(1|0\.0*[1-9]))`)

func (s *scrapes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	gzipped, err := s.current()
	var body io.Reader = bytes.NewReader(gzipped)
	compressed := acceptsGzip.MatchString(r.Header.Get("Accept-Encoding"))
	if err == nil && !compressed {
		body, err = gzip.NewReader(body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	if compressed {
		w.Header().Set("Content-Encoding", "gzip")
	}
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	w.Header().Set("Vary", "Accept-Encoding")
	_, _ = io.Copy(w, body) // fails only when the client has left
}

func (s *scrapes) current() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	reloads := s.app.own.reloads.Load()
	var sources []watch.Latest
	var editions []watch.Edition
	for _, source := range *s.app.sources.Load() {
		last := source.Latest()
		sources, editions = append(sources, last), append(editions, last.Edition())
	}
	if reloads == s.reloads && slices.Equal(editions, s.editions) && time.Since(s.builtAt) < ownMetricsMaxAge {
		return s.gzipped, nil
	}
	gzipped, err := s.build(sources)
	if err != nil {
		return nil, err
	}
	s.gzipped, s.builtAt, s.editions, s.reloads = gzipped, time.Now(), editions, reloads
	return gzipped, nil
}

func (s *scrapes) build(sources []watch.Latest) ([]byte, error) {
	gzipped := bytes.NewBuffer(make([]byte, 0, len(s.gzipped)*9/8))
	text, err := gzip.NewWriterLevel(gzipped, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	own, err := s.app.own.registry.Gather()
	if err != nil {
		s.app.logger.Debug("Some of the exporter's own metrics are missing", "err", err)
	}
	for _, family := range own {
		if _, err := expfmt.MetricFamilyToText(text, family); err != nil {
			return nil, err
		}
	}
	if err := exposition.WriteText(text, sources...); err != nil {
		return nil, err
	}
	if err := text.Close(); err != nil {
		return nil, err
	}
	return gzipped.Bytes(), nil
}
