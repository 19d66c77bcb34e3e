package e2e

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab/browser"
)

// phone is the browser of the person on call, 390 px wide.
type phone struct {
	browser.Browser
	*monitoring
}

func pickUpPhone(t *testing.T, flags ...string) phone {
	lab.Need(t, "prometheus")
	lab.NeedAlertmanager(t)
	p := phone{browser.Open(t), startMonitoring(t, append(flags, "--poll.interval=1s", "--storage.path="+t.TempDir())...)}
	p.Do(chromedp.EmulateViewport(390, 844))
	return p
}

// read opens an address, and waits for some texts on a page that needs no sideways scrolling.
func (p phone) read(address string, texts ...string) {
	p.Do(chromedp.Navigate(address))
	for _, text := range texts {
		p.AwaitText(text)
	}
	p.Want(`document.documentElement.scrollWidth <= innerWidth`, "true")
}

// find types a name into the front page's filter, and reads its entry.
func (p phone) find(name string, texts ...string) {
	p.Do(chromedp.Navigate("http://" + p.exporter.Addr))
	p.Eval(`document.querySelector("input").focus()`)
	p.Do(chromedp.KeyEvent(name))
	for _, text := range texts {
		p.Await(fmt.Sprintf(`document.querySelector("#watched")?.innerText.includes(%q)`, text))
	}
	p.Follow(`header a[href$="watched"]`)
	p.AwaitText(texts[0])
	p.Want(`document.documentElement.scrollWidth <= innerWidth`, "true")
}

// followPage opens a page's link during its incident, after mend has ended that, and after a restart of the exporter.
func (p phone) followPage(t *testing.T, page lab.Page, during string, mend func(), after ...string) {
	link := page.Links[0].Href
	p.read(link, "This incident is going on", during)
	mend()
	after = append(after, "This incident is over", "As it stands now")
	p.read(link, after...)
	times := p.Eval(`document.querySelector(".ended .quiet").innerText`)

	p.exporter.Stop()
	p.startExporter(t, p.exporter.Addr)
	p.read(link, append(after, times)...)
	p.read("http://"+p.exporter.Addr, "Ended in the last 7 days", times)
}

func (k securedKafka) statusPage(t *testing.T) {
	poisoned, err := k.StagePoison("page-billing", "page-orders")
	must(t, err)
	_, err = k.StageHealthy("page-shipping", "page-parcels")
	must(t, err)
	_, err = k.StageHealthy("page-private", "page-secrets")
	must(t, err)
	_, err = k.Shell(t.Context(), "kafka-acls.sh --bootstrap-server "+k.Addr()+" --add --deny-principal User:poisonwatch --operation Read --topic page-secrets")
	must(t, err)
	p := pickUpPhone(t, "--kafka.broker="+k.SecureAddr(), "--kafka.tls.ca-file="+k.security.CA.CertFile, "--kafka.sasl.mechanism=SCRAM-SHA-512",
		"--kafka.sasl.username=poisonwatch", "--kafka.sasl.password="+k.security.Password, "--kafka.stall-after=5s", "--kafka.groups.include=page-*")

	p.find("page-shipping", "Its habit is not known yet, so a hang raises a ticket after 1 minute 40 seconds.", "A broken record pages after 1 minute 5 seconds.", "CAUGHT UP")
	p.find("page-private", "no Read on this topic, so no record can be named")
	culprit := `Culprit: offset 5 of topic "page-orders", partition 0`
	p.followPage(t, p.awaitPage(t, "KafkaPartitionStalled", `"page-billing"`), culprit, poisoned.Skip, culprit, "past the culprit")
}

func rabbitMQStatusPage(t *testing.T, broker *lab.RabbitMQ) {
	shop := broker.VHost(t, "page")
	settle := func(lab.Delivery) lab.Outcome { return lab.Ack }
	shop.Queue("page-labels", nil)
	shop.Consume("page-labels", 10, settle)
	shop.Traffic("page-labels", 5)
	shop.Queue("page-invoices", nil)
	shop.Publish("page-invoices", 3, "{}", nil)
	p := pickUpPhone(t, "--rabbitmq.url="+broker.URL(), "--rabbitmq.stall-after=10s", "--rabbitmq.always-on=page-invoices")

	p.find("page-labels", "It settles a message within 10 seconds, so a hang pages after 1 minute 30 seconds.")
	mend := func() { shop.Consume("page-invoices", 10, settle) }
	p.followPage(t, p.awaitPage(t, "RabbitMQQueueStalled", `"page-invoices"`), "Consumer down", mend, "How it ended: It", "CAUGHT UP")
}
