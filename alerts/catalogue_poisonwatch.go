package alerts

import "time"

var poisonwatchGroups = []Group{
	{Name: "poisonwatch-exporter", System: "poisonwatch", Interval: 30 * time.Second, Alerts: []*Alert{
		PoisonwatchDown,
		PoisonwatchSourceDown,
		PoisonwatchSourceIncomplete,
	}},
}

// The thresholds of the alerts about poisonwatch itself.
var (
	DownFor       = &Threshold{"down-for", Duration, "5m", "How long the exporter or a whole cluster must be down to page."}
	IncompleteFor = &Threshold{"incomplete-for", Duration, "15m", "How long part of a cluster must stay unreadable."}
)

// The alerts about poisonwatch itself.
var (
	PoisonwatchDown = &Alert{
		Name: "PoisonwatchDown", Severity: Critical, Rank: 400,
		Thresholds: []*Threshold{DownFor},
		Summary:    "The poisonwatch exporter is down, so no new incident will alert.",
		When:       "The exporter cannot be scraped for {down-for}",
		Why:        "That is longer than a restart or a new pod takes",
	}

	PoisonwatchSourceDown = &Alert{
		Name: "PoisonwatchSourceDown", Severity: Critical, Rank: 410,
		Thresholds: []*Threshold{DownFor},
		Summary:    "The poisonwatch exporter cannot reach a broker cluster.",
		When:       "No exporter reaches a cluster for {down-for}",
		Why:        "That is longer than a failover takes",
	}

	PoisonwatchSourceIncomplete = &Alert{
		Name: "PoisonwatchSourceIncomplete", Severity: Warning, Rank: 420,
		Thresholds: []*Threshold{IncompleteFor},
		Summary:    "The poisonwatch exporter cannot read part of a broker cluster.",
		When:       "Part of a cluster cannot be read for {incomplete-for}",
		Why:        "That is longer than a broker's restart takes",
	}
)
