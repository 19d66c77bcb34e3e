package report_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab/browser"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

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
	b := browser.Open(t)
	source := awkwardCluster()
	var shown atomic.Pointer[findings.Source]
	shown.Store(&source)
	handler := site(func() []findings.Source { return []findings.Source{*shown.Load()} })
	proxy := httptest.NewServer(http.StripPrefix("/behind/proxy", handler))
	defer proxy.Close()
	root := strings.Replace(proxy.URL, "127.0.0.1", browser.PlainHost, 1) + "/behind/proxy/"
	b.Do(chromedp.EmulateViewport(360, 700), chromedp.Navigate(root))

	t.Log("names stay text")
	b.Want(`document.querySelectorAll("main script, main img").length + " " + window.broken`, "0 undefined")
	for _, f := range source.Findings {
		b.Want(fmt.Sprintf(`[...document.querySelectorAll("dd")].some(e => e.textContent === %q)`, f.Group), "true")
		b.Want(fmt.Sprintf(`[...document.querySelectorAll(".command code")].some(e => e.innerText === %q)`, phrase.ShellCommand(f.Command)), "true")
	}

	t.Log("it fits a phone, draws its plots, and needs nothing from elsewhere")
	b.Want(`document.documentElement.scrollWidth <= innerWidth`, "true")
	b.Want(`[...document.querySelectorAll(".command code span")].map(e => e.getClientRects().length).every(n => n == 1)`, "true")
	b.Want(`document.querySelector(".command code span").textContent`, "--group")
	b.Want(`[...document.querySelectorAll("header a, .tally a, .finding a, button")].filter(e => e.checkVisibility() && e.offsetHeight < 44).length`, "0")
	b.Want(`document.querySelector("polyline").getBBox().height > 20`, "true")
	b.Want(fmt.Sprintf(`[...document.querySelectorAll("[href], [src]")].filter(e => !(e.href || e.src).startsWith(%q)).length`, root), "0")
	for scheme, dark := range map[string]string{"dark": "true", "light": "false"} {
		b.Prefer(scheme)
		b.Want(`getComputedStyle(document.body).backgroundColor.match(/\d+/g).every(n => n < 60)`, dark)
	}

	t.Log("the copy button works on plain http")
	b.Want(`isSecureContext`, "false")
	if got, want := b.Copy("button.copy"), `poisonwatch explain '--group="; rm -rf nothing-here'`; got != want {
		t.Errorf("copied %s, want %s", got, want)
	}

	t.Log("the runbook opens with the finding's names, and leads back to the finding")
	b.Follow("a.runbook")
	b.Want(`document.querySelector("h1").textContent`, "Stalled")
	b.AwaitText(`--group='"; rm -rf nothing-here'`)
	b.Follow(".back a")
	b.AwaitText("This incident is going on")
	b.Want(`document.documentElement.scrollWidth <= innerWidth`, "true")
	b.Follow(`nav a[href$="runbooks/"]`)
	b.Want(`document.documentElement.scrollWidth <= innerWidth`, "true")
	b.Follow("a.brand")

	t.Log("a refresh keeps the selection, the focus and the scroll position, and freezes nothing")
	b.Eval(`(window.card = [...document.querySelectorAll(".finding")].find(c => c.innerText.includes("größe")), card.querySelector("a.runbook").focus())`)
	b.Eval(`(window.words = card.querySelector("p").firstChild, getSelection().setBaseAndExtent(words, 6, words, 10))`)
	b.Eval(`window.before = card.getBoundingClientRect().top`)
	changed := awkwardCluster()
	for i := range changed.Findings {
		changed.Findings[i].Evidence = changed.Findings[i].Group + " does not move yet."
	}
	changed.Findings = append(changed.Findings, stalled(findings.Critical, "!first", 0))
	shown.Store(&changed)
	b.AwaitText("!first does not move")
	b.Want(`card.querySelector("p").textContent`, "größe does not move yet.")
	b.Want(`getSelection()`, "does")
	b.Want(`document.activeElement === card.querySelector("a.runbook")`, "true")
	b.Want(`Math.abs(card.getBoundingClientRect().top - before) < 2`, "true")

	t.Log("the filter works by keyboard, and a refresh keeps what was typed")
	b.Eval(`document.querySelector("input").focus()`)
	b.Do(chromedp.KeyEvent("first move\t"))
	b.Await(`document.querySelectorAll(".finding").length == 1`)
	shown.Store(new(cluster()))
	b.Await(`document.body.innerText.includes("Nothing wrong") && !document.querySelector(".finding")`)
	b.Want(`document.querySelector("input").value + " " + document.activeElement.textContent`, "first move Filter")
	b.Want(`document.body.innerText.includes("Cannot see")`, "false")

	t.Log("when the exporter stops answering, the notice is in view however far the reader has scrolled")
	shown.Store(&source)
	b.Follow("a.brand")
	b.Eval(`scrollTo(0, 2000)`)
	proxy.Close()
	b.AwaitText("Cannot see: the exporter does not answer")
	b.Want(`scrollY > 1000 && document.getElementById("stale").getBoundingClientRect().top`, "0")
}

var awkwardNames = []string{
	"", "two  words", `<script>window.broken = true</script>`, `"; rm -rf nothing-here`, `'; echo ran; '`,
	"$(echo ran)", "`echo ran`", "$HOME", "*", "~", "a!b", `back\slash\`, "{a,b}", "größe",
}
