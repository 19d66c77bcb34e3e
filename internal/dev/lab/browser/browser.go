// Package browser drives a real Chromium in tests.
package browser

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// PlainHost is a name that the browser maps to loopback. Unlike localhost it is no secure context, as most real addresses are not.
const PlainHost = "exporter.test"

// Browser is a real Chromium that can reach only loopback.
type Browser struct {
	t   *testing.T
	ctx context.Context
}

// Open starts Chromium, until the test ends.
func Open(t *testing.T) Browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(lab.Need(t, "chromium")),
		chromedp.DisableGPU, chromedp.StartTimeout(2*time.Minute), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP "+PlainHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return Browser{t, ctx}
}

// Do runs steps such as a click or a key press.
func (b Browser) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// Eval returns the value of a JavaScript expression, as text.
func (b Browser) Eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// Want fails the test unless an expression has this value.
func (b Browser) Want(expression, want string) {
	b.t.Helper()
	if got := b.Eval(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

// Await waits until an expression is true.
func (b Browser) Await(condition string) {
	b.t.Helper()
	lab.Await(b.t, condition, func() bool { return b.Eval(condition) == "true" })
}

// Prefer chooses the light or the dark colour scheme.
func (b Browser) Prefer(scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.t.Fatal(err)
	}
}

// Copy clicks a Copy button, and returns what it copied.
func (b Browser) Copy(selector string) string {
	b.t.Helper()
	b.Eval(`(window.copied = "", document.addEventListener("copy", () => window.copied = String(getSelection()), {once: true}))`)
	b.Eval(fmt.Sprintf(`document.querySelector(%q).scrollIntoView({block: "center"})`, selector))
	b.Do(chromedp.Click(chromedp.CSS(selector)))
	b.Await(`window.copied != ""`)
	return b.Eval("window.copied")
}

// Follow opens the link that a selector finds.
func (b Browser) Follow(selector string) {
	b.t.Helper()
	b.Do(chromedp.Navigate(b.Eval(fmt.Sprintf(`document.querySelector(%q).href`, selector))))
}

// AwaitText waits until the page shows a text.
func (b Browser) AwaitText(text string) {
	b.t.Helper()
	b.Await(fmt.Sprintf(`document.body.innerText.includes(%q)`, text))
}
