package lab

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Clients runs the real applications of e2e/clients until the test ends. Many of them share one process, a host,
// which starts when it is first needed.
type Clients struct {
	t   testing.TB
	dir string

	mu    sync.Mutex
	hosts map[string]*host
	apps  []*RunningApp // by ID
}

// host is a process that takes commands on its standard input, and prints events.
type host struct {
	mu    sync.Mutex
	input io.WriteCloser
}

type hostCommand struct {
	Action    string    `json:"action"`
	ID        int       `json:"id"`
	App       App       `json:"app"`
	Behaviour Behaviour `json:"behaviour"`
}

// NewClients skips or fails the test, as Need does, if the applications are not installed.
func NewClients(t testing.TB) *Clients {
	t.Helper()
	Need(t, pythonHost)
	return &Clients{t: t, dir: t.TempDir(), hosts: map[string]*host{}}
}

// Start starts an application. It may not have joined its group, or reached its queue, when Start returns.
func (c *Clients) Start(app App, behaviour Behaviour) (*RunningApp, error) {
	running, err := c.register(app.withFrameworkProperties())
	if err != nil {
		return nil, err
	}
	running.behaviour = behaviour
	return running, running.command("start")
}

func (c *Clients) register(app App) (*RunningApp, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	program := app.Framework.host()
	if c.hosts[program] == nil {
		started, err := c.startHost(program)
		if err != nil {
			return nil, err
		}
		c.hosts[program] = started
	}
	running := &RunningApp{app: app, id: len(c.apps), host: c.hosts[program], answers: make(chan error, 1), died: make(chan struct{})}
	c.apps = append(c.apps, running)
	return running, nil
}

func (c *Clients) startHost(program string) (*host, error) {
	log, err := os.Create(filepath.Join(c.dir, program+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	events, eventWriter := io.Pipe()
	cmd := exec.Command(program)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), "TMPDIR="+c.dir), eventWriter, log, 5*time.Second
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go c.readEvents(events)
	c.t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait() // a kill is the usual end
		_ = eventWriter.Close()
		if text, _ := os.ReadFile(log.Name()); c.t.Failed() {
			c.t.Logf("the end of the log of %s:\n%s", program, text[max(0, len(text)-3000):])
		}
	})
	return &host{input: input}, nil
}

// readEvents takes lines such as "lab-event 3 handled 17", and passes over whatever else a framework prints.
func (c *Clients) readEvents(events io.Reader) {
	for lines := bufio.NewScanner(events); lines.Scan(); {
		fields := strings.SplitN(lines.Text(), " ", 4)
		if len(fields) < 4 || fields[0] != "lab-event" {
			continue
		}
		id, _ := strconv.Atoi(fields[1])
		c.mu.Lock()
		app := c.apps[id]
		c.mu.Unlock()
		app.take(fields[2], fields[3])
	}
}

// RunningApp is one instance of an application. Give it one command at a time.
type RunningApp struct {
	app       App
	id        int
	host      *host
	behaviour Behaviour
	answers   chan error
	died      chan struct{}

	mu      sync.Mutex
	handled []int
}

// Behave changes how the handler behaves. A message that it already works on keeps its Work.
func (a *RunningApp) Behave(behaviour Behaviour) error {
	a.behaviour = behaviour
	return a.command("behave")
}

// Stop shuts the application down in its framework's orderly way. It ends a hang first.
func (a *RunningApp) Stop() error {
	a.behaviour.Hang = false
	return a.command("stop")
}

// Died is closed when an exception has ended a Java loop, a Streams application or a confluent-kafka loop.
func (a *RunningApp) Died() <-chan struct{} { return a.died }

// Handled returns the IDs of the orders that the handler has finished, with any repeats.
func (a *RunningApp) Handled() []int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.handled)
}

func (a *RunningApp) command(action string) error {
	a.host.mu.Lock()
	err := json.NewEncoder(a.host.input).Encode(hostCommand{action, a.id, a.app, a.behaviour})
	a.host.mu.Unlock()
	if err == nil {
		select {
		case err = <-a.answers:
		case <-time.After(5 * time.Minute):
			err = os.ErrDeadlineExceeded
		}
	}
	if err != nil {
		return fmt.Errorf("%s the %s application: %w", action, a.app.Framework, err)
	}
	return nil
}

func (a *RunningApp) take(event, detail string) {
	switch event {
	case "done":
		a.answers <- nil
	case "failed":
		a.answers <- errors.New(detail)
	case "died":
		close(a.died)
	case "handled":
		order, _ := strconv.Atoi(detail)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.handled = append(a.handled, order)
	}
}
