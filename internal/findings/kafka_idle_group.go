package findings

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/alerts"
)

// An idle group raises no alert. Its finding leads to the runbook of a consumer that has stopped.
var idleGroup = check[groupTopic]{alerts.KafkaConsumerStopped, func(_ *cluster, g groupTopic) *Finding {
	if !g.group.Idle || g.topic.Lag <= 0 {
		return nil
	}
	return &Finding{
		Severity: Info, Title: "Idle group",
		Evidence: fmt.Sprintf("Its lag is %s, but it has had no member and no new commit while poisonwatch watched. If it should be running, mark it always_on.",
			humanize.Comma(g.topic.Lag)),
	}
}}
