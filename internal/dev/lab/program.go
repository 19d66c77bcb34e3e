package lab

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// Program is a running server of the Prometheus family: Prometheus, Alertmanager or an exporter.
type Program struct {
	Addr string // host:port
	// Log returns what it has printed so far.
	Log func() []byte
	cmd *exec.Cmd
}

var listeningOn = regexp.MustCompile(`msg="Listening on".* address=(\S+)\s`)

// StartProgram runs a server until the test ends, and waits until it is ready. The address is read
// from its log, so the arguments may ask for port 0. A failed test shows the log.
func StartProgram(t testing.TB, path string, args ...string) *Program {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	log := func() []byte {
		text, _ := os.ReadFile(file.Name())
		return text
	}
	p := &Program{Log: log, cmd: exec.Command(path, args...)}
	p.cmd.Stdout, p.cmd.Stderr = file, file
	p.cmd.Dir = filepath.Dir(file.Name()) // an exporter keeps its state there
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Stop()
		if t.Failed() {
			t.Logf("log of %s:\n%s", path, log())
		}
	})
	Await(t, path+" to be ready", func() bool {
		match := listeningOn.FindSubmatch(log())
		if match == nil {
			return false
		}
		p.Addr = string(match[1])
		resp, err := http.Get("http://" + p.Addr + "/-/ready")
		if err != nil {
			return false
		}
		defer resp.Body.Close()
		return resp.StatusCode < http.StatusInternalServerError // one that wants TLS or a password is ready too
	})
	return p
}

// Signal sends the server a signal.
func (p *Program) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// PID is the server's process ID.
func (p *Program) PID() int { return p.cmd.Process.Pid }

// PeakMemory is the most memory that the server has had resident, in bytes. Where there is no /proc, it skips the test.
func (p *Program) PeakMemory(t testing.TB) uint64 {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the peak memory is read from /proc")
	}
	process, err := procfs.NewProc(p.PID())
	if err != nil {
		t.Fatal(err)
	}
	status, err := process.NewStatus()
	if err != nil {
		t.Fatal(err)
	}
	return status.VmHWM
}

// Wait waits until the server ends, and returns an error unless its exit code is 0.
func (p *Program) Wait() error { return p.cmd.Wait() }

// Stop kills the server. Stopping it again does nothing.
func (p *Program) Stop() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// Await waits until a condition holds, and fails the test after two minutes.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
