package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab/browser"
)

// followLink does what the person on call does with a page: open its link on a phone, read, copy and paste.
func (c *chain) followLink(t *testing.T) {
	b := browser.Open(t)
	b.Do(chromedp.EmulateViewport(360, 700), chromedp.Navigate(c.stallPage(t).Links[0].Href))
	b.AwaitText("This incident is going on")
	b.AwaitText(`Culprit: offset 5 of topic "orders", partition 0`)
	b.Want(`document.body.innerText.includes("`+string(lab.BadRecord)+`")`, "false")
	b.Want(`document.documentElement.scrollWidth <= innerWidth`, "true")

	if out := c.shell(t, b.Copy(".finding > .command button")); !containsAll(out, "billing", "offset 5") {
		t.Errorf("the copied command does not name the record:\n%s", out)
	}
	if out := c.shell(t, b.Copy(".way-out button")); !strings.Contains(out, "--execute") {
		t.Errorf("the way out is not a dry run:\n%s", out)
	}
	b.Follow("a.runbook")
	if out := c.shell(t, b.Copy("button.copy")); !strings.Contains(out, "billing") {
		t.Errorf("the runbook's first command is not about the group:\n%s", out)
	}

	// An odd name must survive Prometheus's templates, Alertmanager's and the URL.
	b.Do(chromedp.Navigate(c.awaitPage(t, "KafkaPartitionStalled:", "odd").Links[0].Href))
	b.AwaitText("This incident is going on")
	c.shell(t, b.Copy(".finding > .command button"))
}

// linkIsOver opens the same link after the exporter has restarted and the record has been skipped.
func (c *chain) linkIsOver(t *testing.T) {
	lab.Await(t, "the finding's page to say that it is over", func() bool {
		return strings.Contains(string(lab.Get(t, c.stallPage(t).Links[0].Href)), "This incident is over")
	})
}
