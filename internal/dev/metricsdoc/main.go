// Command metricsdoc writes the metric reference, docs/reference/metrics.md.
package main

//go:generate go run .

import (
	"bytes"
	"context"
	_ "embed"
	"log"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"text/template"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/poisonwatch/poisonwatch/collectors"
	"github.com/poisonwatch/poisonwatch/internal/serve/app"
)

const output = "../../../docs/reference/metrics.md"

//go:embed metrics.md.tmpl
var page string

func main() {
	text, err := render()
	if err == nil {
		err = os.WriteFile(output, text, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func render() ([]byte, error) {
	own, err := ownMetrics()
	if err != nil {
		return nil, err
	}
	sections := map[string][]collectors.Metric{"own": own}
	for _, m := range collectors.Metrics() {
		section := strings.Split(m.Name, "_")[1]
		if strings.HasPrefix(m.Name, "kafka_") {
			section = "kafka_exporter"
		} else if !slices.Contains([]string{"source", "kafka", "rabbitmq"}, section) {
			section = "finding"
		}
		sections[section] = append(sections[section], m)
	}
	var out bytes.Buffer
	err = template.Must(template.New("page").Parse(page)).Execute(&out, sections)
	return out.Bytes(), err
}

// ownMetrics scrapes an exporter that watches nothing.
func ownMetrics() ([]collectors.Metric, error) {
	scrape := httptest.NewRecorder()
	err := app.Exporter{Logger: slog.Default(), Listen: func(s *http.Server) error {
		s.Handler.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		return nil
	}}.Run(context.Background())
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(scrape.Body)
	var metrics []collectors.Metric
	for _, name := range slices.Sorted(maps.Keys(families)) {
		if !strings.HasPrefix(name, "poisonwatch_") {
			continue
		}
		sample := families[name].GetMetric()[0]
		m := collectors.Metric{Name: name, Help: families[name].GetHelp(), Counter: sample.GetCounter() != nil}
		for _, label := range sample.GetLabel() {
			m.Labels = append(m.Labels, label.GetName())
		}
		metrics = append(metrics, m)
	}
	return metrics, err
}
