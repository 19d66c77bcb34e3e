package findings

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var fillingDisk = check[queue]{alerts.RabbitMQErrorQueueFillingDisk, func(c *cluster, q queue) *Finding {
	left := q.Error.DiskFullIn
	if left == nil || !c.reaches(alerts.DiskTimeLeft, q.subject(), left.Seconds()) {
		return nil
	}
	evidence := fmt.Sprintf("It keeps growing, and the disk of %s reaches its limit in about %s. Every publisher is then blocked.",
		q.Node, phrase.Span(left.Round(time.Minute)))
	if *left == 0 {
		evidence = fmt.Sprintf("The disk of %s has reached its limit, which blocks every publisher. This queue holds %s", q.Node, phrase.Count(q.Depth.Messages, "message"))
		if weight, _ := q.Error.Weight(); weight.IsWhole {
			evidence += " of about " + humanize.Bytes(uint64(weight.TotalBytes))
		}
		evidence += "."
	}
	f := q.aboutDepth("Error queue is filling the disk", evidence, fmt.Sprintf("At the limit of the disk of %s, the cluster blocks every publisher.", q.Node))
	f.Figure, f.WayOut = Figure{"The limit is about %.0f minutes away.", left.Minutes()}, waysToBound
	return f
}}
