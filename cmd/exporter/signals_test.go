package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

func TestSIGHUPIsCaughtBeforeMostPackagesAreInitialised(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(lab.BuildExporter(t), "--version")
	cmd.Env = append(os.Environ(), "GODEBUG=inittrace=1")
	trace, err := cmd.CombinedOutput()
	before, after, found := strings.Cut(string(trace), "/internal/serve/hangup ")
	if earlier, later := strings.Count(before, "\ninit "), strings.Count(after, "\ninit "); err != nil || !found || 4*earlier > later {
		t.Errorf("%d packages are initialised before it and %d after (%v)", earlier, later, err)
	}
}

// The config file is a named pipe, which holds the exporter in its first moments until the signal has been sent.
func TestASignalBeforeTheConfigurationIsRead(t *testing.T) {
	t.Parallel()
	settings := "kafka: [{name: k, brokers: '" + kafkaToServe(t).Addr() + "'}]"
	for signal, wantLogged := range map[syscall.Signal]string{syscall.SIGHUP: "Reloaded", syscall.SIGTERM: "Shutting down"} {
		must, file := server{t: t}.must, filepath.Join(t.TempDir(), "poisonwatch.yml")
		must(exec.Command("mkfifo", file).Run())
		cmd := exec.CommandContext(t.Context(), "poisonwatch", "--config.file="+file, "--web.listen-address=127.0.0.1:0")
		cmd.Dir = t.TempDir()
		log, err := cmd.StderrPipe()
		must(err)
		must(cmd.Start())
		pipe, err := os.OpenFile(file, os.O_WRONLY, 0) // returns once the exporter has opened it
		must(err)
		must(cmd.Process.Signal(signal))
		must(os.Remove(file))
		writeSettings(t, file, "%s", settings) // for the reload
		_, err = pipe.WriteString(settings)
		must(err)
		must(pipe.Close())

		logged := false
		for lines := bufio.NewScanner(log); lines.Scan(); {
			logged = logged || strings.Contains(lines.Text(), wantLogged)
			if strings.Contains(lines.Text(), "Reloaded") {
				must(cmd.Process.Signal(syscall.SIGTERM))
			}
		}
		if err := cmd.Wait(); err != nil || !logged {
			t.Errorf("after %v: it ended with %v, and logged %q: %t", signal, err, wantLogged, logged)
		}
	}
}
