package findings

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// An idle group raises no alert. Its finding leads to the runbook of a consumer that has stopped.
var idleGroup = check[groupTopic]{alerts.KafkaConsumerStopped, func(_ *cluster, g groupTopic) *Finding {
	if !g.topic.Idle || g.topic.Lag <= 0 {
		return nil
	}
	why := "it has no member, and its oldest unread record is over a day old. If it should be running, mark it always_on"
	if g.group.Mirror {
		why = "it is MirrorMaker's copy of a group on another cluster, and no member has joined it here"
	} else if g.group.Connector == snapshot.ConnectorDeleted {
		why = "its connector has been deleted"
	} else if g.topic.ReplacedBy != "" {
		why = fmt.Sprintf("it has stopped, and its namesake %q has taken the topic over", g.topic.ReplacedBy)
	}
	return &Finding{Severity: Info, Title: "Idle group", Evidence: fmt.Sprintf("Its lag is %s, but %s.", humanize.Comma(g.topic.Lag), why)}
}}
