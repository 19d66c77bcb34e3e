// Package debian tests the Debian package, under a root of its own. `make test-package` runs it.
package debian

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

var enabled = flag.Bool("package", false, "build two versions of the Debian package, and test them")

func TestPackageKeepsItsStateThroughAnUpgrade(t *testing.T) {
	if !*enabled {
		t.Skip("`make test-package` runs this")
	}
	older, newer := buildPackage(t, "1.0.0"), buildPackage(t, "1.0.1")
	kafka := lab.NewApacheKafka(t, lab.ApacheSetup{})
	_, err := kafka.StagePoison("billing", "orders")
	must(t, err)

	root := t.TempDir()
	must(t, os.MkdirAll(root+"/var/lib/dpkg", 0o755))
	dpkg := func(args ...string) {
		run(t, "dpkg", append([]string{"--root=" + root, "--log=" + root + "/dpkg.log", "--force-not-root", "--force-script-chrootless"}, args...)...)
	}
	dpkg("--install", older)
	run(t, root+"/usr/bin/poisonwatch", "--config.check", "--config.file="+root+"/etc/poisonwatch/poisonwatch.yml")
	config := "poll_interval: 1s\nkafka: [{brokers: ['" + kafka.Addr() + "'], stall_after: 5s}]\n"
	must(t, os.WriteFile(root+"/etc/poisonwatch/poisonwatch.yml", []byte(config), 0o644))

	service := startService(t, root)
	before := scrapeWith(t, service, "poisonwatch_kafka_stall_culprit_offset")
	if got := before.Sum("poisonwatch_kafka_stall_culprit_offset", "consumergroup", "billing"); got != lab.PoisonOffset {
		t.Errorf("the culprit is at %v, want %d", got, lab.PoisonOffset)
	}

	dpkg("--install", newer)
	must(t, service.Signal(syscall.SIGTERM))
	must(t, service.Wait())
	const since = "poisonwatch_kafka_stall_since_timestamp_seconds"
	after := scrapeWith(t, startService(t, root), since)
	if len(after.Select("poisonwatch_build_info", "version", "1.0.1")) != 1 {
		t.Errorf("after the upgrade it is %v", after.Select("poisonwatch_build_info"))
	}
	if after.Sum(since) != before.Sum(since) {
		t.Errorf("the stall's clock moved from %v to %v", before.Select(since), after.Select(since))
	}

	dpkg("--remove", "poisonwatch")
	if state, _ := filepath.Glob(root + "/var/lib/poisonwatch/data/*"); len(state) == 0 {
		t.Error("removing the package removed the state")
	}
}

func buildPackage(t *testing.T, version string) string {
	t.Helper()
	platform := "linux-" + runtime.GOARCH
	run(t, "make", "-C", "../..", "dist", "VERSION="+version, "PLATFORMS="+platform)
	path := filepath.Join(t.TempDir(), "poisonwatch.deb")
	run(t, "cp", "../../dist/poisonwatch-"+version+"."+platform+".deb", path)
	return path
}

// startService does in systemd's place what the installed unit says, below root.
func startService(t *testing.T, root string) *lab.Program {
	t.Helper()
	unit, err := os.ReadFile(root + "/usr/lib/systemd/system/poisonwatch.service")
	must(t, err)
	setting := func(name string) string {
		return string(regexp.MustCompile(`(?m)^` + name + `=(.*)`).FindSubmatch(unit)[1])
	}
	must(t, os.MkdirAll(root+"/var/lib/"+setting("StateDirectory"), 0o700))
	args := []string{"--chdir=" + root + setting("WorkingDirectory"), "PATH=" + root + "/usr/bin"}
	args = append(args, strings.Fields(strings.ReplaceAll(setting("ExecStart"), "=/", "="+root+"/"))...)
	return lab.StartProgram(t, "env", append(args, "--web.listen-address=127.0.0.1:0")...)
}

func scrapeWith(t *testing.T, service *lab.Program, metric string) (scrape lab.Metrics) {
	t.Helper()
	lab.Await(t, metric, func() bool {
		var err error
		scrape, err = lab.Scrape(t.Context(), "http://"+service.Addr+"/metrics")
		must(t, err)
		return len(scrape.Select(metric)) > 0
	})
	return scrape
}

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
