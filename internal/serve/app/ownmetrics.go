package app

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/collectors/version"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/poisonwatch/poisonwatch/alerts"
)

// ownMetrics describe the exporter itself.
type ownMetrics struct {
	registry   *prometheus.Registry
	reloadOK   prometheus.Gauge
	reloadTime prometheus.Gauge
	// reloads counts the changes to the two gauges.
	reloads atomic.Int64
}

func newOwnMetrics() *ownMetrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		version.NewCollector("poisonwatch"),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	promauto.With(registry).NewGauge(prometheus.GaugeOpts{
		Name: "poisonwatch_rules_version",
		Help: "The version of the alert rules that this exporter needs.",
	}).Set(float64(alerts.RulesVersion()))
	return &ownMetrics{
		registry: registry,
		reloadOK: promauto.With(registry).NewGauge(prometheus.GaugeOpts{
			Name: "poisonwatch_config_last_reload_successful",
			Help: "1 if the configuration was accepted when it was last loaded.",
		}),
		reloadTime: promauto.With(registry).NewGauge(prometheus.GaugeOpts{
			Name: "poisonwatch_config_last_reload_success_timestamp_seconds",
			Help: "When the configuration in effect was loaded.",
		}),
	}
}

func (m *ownMetrics) loaded(ok bool) {
	defer m.reloads.Add(1)
	if !ok {
		m.reloadOK.Set(0)
		return
	}
	m.reloadOK.Set(1)
	m.reloadTime.SetToCurrentTime()
}
