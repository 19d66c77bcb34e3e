package deploy

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

func TestCompose(t *testing.T) {
	t.Parallel()
	run(t, lab.Need(t, "docker-compose"), "--file=compose/compose.yaml", "config")
	var stack struct {
		Services map[string]struct{ Command, Volumes []string }
		Volumes  map[string]struct{}
	}
	decode(t, read(t, "compose/compose.yaml"), &stack)
	for name, service := range stack.Services {
		for _, volume := range service.Volumes {
			source, _, _ := strings.Cut(volume, ":")
			_, named := stack.Volumes[source]
			if _, err := os.Stat(filepath.Join("compose", source)); err != nil && !named && source != "./secrets" {
				t.Errorf("%s mounts what does not exist: %v", name, err)
			}
		}
	}
	run(t, lab.BuildExporter(t), append(stack.Services["poisonwatch"].Command, "--config.check")...)
	run(t, lab.Need(t, "promtool"), "check", "config", "--syntax-only", "compose/prometheus.yml")
}

func TestSystemdUnit(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("systemd runs only on Linux")
	}
	analyze := lab.Need(t, "systemd-analyze")
	// verify wants each program to exist, and exits with 0 after warning of an unknown setting.
	installed := strings.NewReplacer("=poisonwatch --", "="+analyze+" --", "/bin/kill", analyze)
	unit := write(t, "poisonwatch.service", installed.Replace(read(t, "systemd/poisonwatch.service")))
	out, err := exec.Command(analyze, "verify", unit).CombinedOutput()
	if err != nil || bytes.Contains(out, []byte("poisonwatch")) {
		t.Errorf("systemd-analyze verify: %v\n%s", err, out)
	}
}

// run returns what a program printed, and fails the test if the program fails.
func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func decode[T any](t *testing.T, text string, into *T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), into); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
}
