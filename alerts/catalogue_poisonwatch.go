package alerts

import "time"

var poisonwatchGroups = []Group{
	{Name: "poisonwatch-exporter", System: "poisonwatch", Interval: 30 * time.Second, Alerts: []*Alert{
		PoisonwatchDown,
		PoisonwatchSourceDown,
		PoisonwatchSourceIncomplete,
		PoisonwatchStateNotSaved,
		PoisonwatchRulesOutdated,
	}},
}

// The thresholds of the alerts about poisonwatch itself.
var (
	DownFor       = newThreshold("down-for", Duration, "5m", "How long the exporter or a whole cluster must be down to page.")
	IncompleteFor = newThreshold("incomplete-for", Duration, "15m", "How long part of a cluster must stay unreadable.")
)

// The alerts about poisonwatch itself.
var (
	PoisonwatchDown = &Alert{
		Name: "PoisonwatchDown", Severity: Critical, Rank: 400,
		HasTemplate: true, For: DownFor,
		Summary: "The poisonwatch exporter is down, so no new incident will alert.",
		When:    "The exporter cannot be scraped for {down-for}",
		Why:     "That is longer than a restart or a new pod takes",
	}

	PoisonwatchSourceDown = &Alert{
		Name: "PoisonwatchSourceDown", Severity: Critical, Rank: 410,
		HasTemplate: true, For: DownFor,
		Summary: "The poisonwatch exporter cannot reach a broker cluster.",
		When:    "No exporter reaches a cluster for {down-for}",
		Why:     "That is longer than a failover takes",
	}

	PoisonwatchSourceIncomplete = &Alert{
		Name: "PoisonwatchSourceIncomplete", Severity: Warning, Rank: 420,
		HasTemplate: true, For: IncompleteFor,
		Summary: "The poisonwatch exporter cannot read part of a broker cluster.",
		When:    "Part of a cluster cannot be read for {incomplete-for}",
		Why:     "That is longer than a broker's restart takes",
	}

	PoisonwatchStateNotSaved = &Alert{
		Name: "PoisonwatchStateNotSaved", Severity: Warning, Rank: 430,
		HasTemplate: true, For: fixed("5m"),
		Summary: "The poisonwatch exporter cannot save its state, so a restart would forget what it has learned.",
		When:    "For 5m, a cluster's state file cannot be written",
		Why:     "Nothing is missed until the exporter restarts",
	}

	PoisonwatchRulesOutdated = &Alert{
		Name: "PoisonwatchRulesOutdated", Severity: Warning, Rank: 440,
		HasTemplate: true, For: fixed("5m"),
		Summary: "The poisonwatch rules are older than the exporter.",
		When:    "For 5m, an exporter has findings or gauges that these rules do not know",
		Why:     "An incident of a new kind would not alert",
	}
)
