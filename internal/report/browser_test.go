package report_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/lab"
	"github.com/poisonwatch/poisonwatch/internal/report"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Chromium maps this name to loopback. Unlike localhost it is no secure context, as most real addresses are not.
const plainHost = "exporter.test"

type browser struct {
	*testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(lab.Need(t, "chromium")),
		chromedp.DisableGPU, chromedp.StartTimeout(2*time.Minute), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP "+plainHost+" 127.0.0.1, MAP * ~NOTFOUND"))
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b browser) eval(expression string) string {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.Fatalf("%s: %v", expression, err)
	}
	return value
}

func (b browser) want(expression, want string) {
	b.Helper()
	if got := b.eval(expression); got != want {
		b.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func (b browser) await(condition string) {
	b.Helper()
	lab.Await(b, condition, func() bool { return b.eval(condition) == "true" })
}

func (b browser) prefer(scheme string) {
	b.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.Fatal(err)
	}
}

// awkwardCluster puts each awkward name everywhere that a broker's text can go.
func awkwardCluster() findings.Source {
	source := cluster()
	for _, name := range append([]string{strings.Repeat("long", 60), `<img src=x onerror="window.broken = true">`}, awkwardNames[1:]...) {
		source.Findings = append(source.Findings, stalled(findings.Critical, name, 0))
		source.Discovered = append(source.Discovered, findings.Discovered{Subject: findings.Subject{Topic: name}, Reason: name, Sources: []string{name}})
		source.Health.Problems = append(source.Health.Problems, snapshot.Problem{What: name, Cause: name, Fix: name})
	}
	return source
}

func TestPageInChromium(t *testing.T) {
	t.Parallel()
	b := openBrowser(t)
	source := awkwardCluster()
	var shown atomic.Pointer[findings.Source]
	shown.Store(&source)
	handler := report.Handler(func() []findings.Source { return []findings.Source{*shown.Load()} }, runbooks)
	proxy := httptest.NewServer(http.StripPrefix("/behind/proxy", handler))
	defer proxy.Close()
	root := strings.Replace(proxy.URL, "127.0.0.1", plainHost, 1) + "/behind/proxy/"
	b.do(chromedp.EmulateViewport(360, 700), chromedp.Navigate(root))

	t.Log("names stay text")
	b.want(`document.querySelectorAll("main script, main img").length + " " + window.broken`, "0 undefined")
	for _, f := range source.Findings {
		b.want(fmt.Sprintf(`[...document.querySelectorAll("dd")].some(e => e.textContent === %q)`, f.Group), "true")
		b.want(fmt.Sprintf(`[...document.querySelectorAll(".command code")].some(e => e.innerText === %q)`, report.ShellCommand(f.Command)), "true")
	}

	t.Log("it fits a phone, draws its plots, and needs nothing from elsewhere")
	b.want(`document.documentElement.scrollWidth <= innerWidth`, "true")
	b.want(`document.querySelector("polyline").getBBox().height > 20`, "true")
	b.want(fmt.Sprintf(`[...document.querySelectorAll("[href], [src]")].filter(e => !(e.href || e.src).startsWith(%q)).length`, root), "0")
	for scheme, dark := range map[string]string{"dark": "true", "light": "false"} {
		b.prefer(scheme)
		b.want(`getComputedStyle(document.body).backgroundColor.match(/\d+/g).every(n => n < 60)`, dark)
	}

	t.Log("the copy button works on plain http")
	b.want(`isSecureContext`, "false")
	b.eval(`document.addEventListener("copy", () => window.copied = String(getSelection()))`)
	lab.Await(t, "a click between two refreshes", func() bool {
		b.eval(`document.querySelector("button.copy").scrollIntoView()`)
		click, cancel := context.WithTimeout(b.ctx, 10*time.Second)
		defer cancel()
		return chromedp.Do(click, chromedp.Click(chromedp.CSS("button.copy"))) == nil && b.eval(`"copied" in window`) == "true"
	})
	b.want(`window.copied`, `poisonwatch explain '--group="; rm -rf nothing-here'`)

	t.Log("the runbook opens")
	b.do(chromedp.Navigate(b.eval(`document.querySelector("a.runbook").href`)))
	b.want(`document.querySelector("h1").textContent`, "Stalled")
	b.do(chromedp.Navigate(b.eval(`document.querySelector("a.brand").href`)))

	t.Log("it refreshes itself, and says when it no longer can")
	shown.Store(new(cluster()))
	b.await(`document.body.innerText.includes("Nothing wrong") && !document.querySelector(".finding")`)
	b.want(`document.body.innerText.includes("Cannot see")`, "false")
	proxy.Close()
	b.await(`document.body.innerText.includes("Cannot see: the exporter does not answer")`)
}

var awkwardNames = []string{
	"", "two  words", `<script>window.broken = true</script>`, `"; rm -rf nothing-here`, `'; echo ran; '`,
	"$(echo ran)", "`echo ran`", "$HOME", "*", "~", "a!b", `back\slash\`, "{a,b}", "größe",
}
