// Package recovery tests skip and replay as a user runs them, on real brokers and with real applications.
package recovery

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// cli runs poisonwatch for one test, in a folder of that test's own, with the flags that reach its broker.
type cli struct {
	t           *testing.T
	binary, dir string
	flags       []string
}

// process is a poisonwatch command that has been started.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr output
}

// output may be read while the command writes it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// start takes a command line without quoting: its words are separated by spaces.
func (c cli) start(line string, more ...string) *process {
	c.t.Helper()
	p := &process{t: c.t, cmd: exec.CommandContext(c.t.Context(), c.binary, slices.Concat(strings.Fields(line), more, c.flags)...)}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = c.dir, &p.stdout, &p.stderr
	must(c.t, p.cmd.Start())
	return p
}

func (c cli) succeeds(line string, more ...string) *process {
	c.t.Helper()
	return c.start(line, more...).exits(0)
}

func (c cli) fails(line string, more ...string) *process {
	c.t.Helper()
	return c.start(line, more...).exits(1)
}

// pasted runs a command that poisonwatch has printed, which has the broker's flags already.
func (c cli) pasted(line string, more ...string) *process {
	c.t.Helper()
	c.flags = nil
	return c.succeeds(strings.ReplaceAll(strings.TrimPrefix(line, "poisonwatch "), "'", ""), more...)
}

func (p *process) text() string { return p.stdout.String() + p.stderr.String() }

func (p *process) exits(code int) *process {
	p.t.Helper()
	_ = p.cmd.Wait() // the exit code says it all
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("%s exits with %d, want %d:\n%s", p.cmd.Args[1:], got, code, p.text())
	}
	if testing.Verbose() {
		p.t.Logf("%s\n%s", p.cmd.Args[1:], p.text())
	}
	return p
}

// says checks that each regular expression matches the output.
func (p *process) says(patterns ...string) *process {
	p.t.Helper()
	for _, pattern := range patterns {
		p.find(pattern)
	}
	return p
}

func (p *process) find(pattern string) string {
	p.t.Helper()
	match := regexp.MustCompile("(?m)" + pattern).FindString(p.text())
	if match == "" {
		p.t.Fatalf("%s does not say %q:\n%s", p.cmd.Args[1:], pattern, p.text())
	}
	return match
}

func (p *process) awaitText(text string) {
	p.t.Helper()
	lab.Await(p.t, "the command to say "+text, func() bool { return strings.Contains(p.text(), text) })
}

// kill is kill -9. The command must still be running.
func (p *process) kill() {
	p.t.Helper()
	must(p.t, p.cmd.Process.Kill())
	p.exits(-1)
}

func (p *process) interrupt() *process {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(os.Interrupt))
	return p.exits(1).says("interrupted")
}

// result holds the fields of --output=json that the tests look at.
type result struct {
	Executed                    bool
	Examined, Sent, Stuck, Good int
	Saved, Unsaved              int
	Depth                       json.RawMessage
	ToSend                      int `json:"to_send"`
	AlreadySent                 int `json:"already_sent"`
	MayRepeat                   int `json:"may_repeat"`
	Message                     struct {
		ID string `json:"message_id"`
	}
	Survey struct {
		Messages int
		Bytes    float64
	}
	Feeders []string
	Groups  []struct {
		Exception, Source string
		Count             int
	}
	Culprits []struct {
		Topic  string
		Offset int
	}
}

func (p *process) json() (r result) {
	p.t.Helper()
	must(p.t, json.Unmarshal([]byte(p.stdout.String()), &r))
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// ids returns the n numbers from first on.
func ids(first, n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = first + i
	}
	return all
}

func orderID(t *testing.T, body []byte) int {
	t.Helper()
	var order struct{ ID int }
	must(t, json.Unmarshal(body, &order))
	return order.ID
}

// accountFor checks that got has each wanted ID and no other, with at most so many repeats in all.
func accountFor(t *testing.T, got, want []int, repeats int) {
	t.Helper()
	equal(t, "the orders", slices.Compact(slices.Sorted(slices.Values(got))), slices.Sorted(slices.Values(want)))
	if len(got)-len(want) > repeats {
		t.Fatalf("%d repeats, want at most %d", len(got)-len(want), repeats)
	}
	t.Logf("%d orders, %d repeats", len(want), len(got)-len(want))
}

func awaitHandled(t *testing.T, app *lab.RunningApp, want []int) {
	t.Helper()
	lab.Await(t, "the application to handle the orders", func() bool { return len(app.Handled()) >= len(want) })
	accountFor(t, app.Handled(), want, 0)
}

// sideBySide runs scenarios as subtests, named after their functions. They mostly wait, so all run at once.
func sideBySide[World any](t *testing.T, world func(*testing.T) World, scenarios ...func(World)) {
	var running sync.WaitGroup
	for _, scenario := range scenarios {
		name := runtime.FuncForPC(reflect.ValueOf(scenario).Pointer()).Name()
		running.Go(func() { t.Run(name[strings.LastIndex(name, ".")+1:], func(t *testing.T) { scenario(world(t)) }) })
	}
	running.Wait()
}
