package deploy

import (
	"regexp"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/lab"
)

// example returns the block of the install page whose first line names a file.
func example(t *testing.T, name string) (path string) {
	t.Helper()
	block := regexp.MustCompile("(?s)```yaml\n# " + regexp.QuoteMeta(name) + "\n(.*?)```").FindStringSubmatch(read(t, "../docs/install.md"))
	if block == nil {
		t.Fatalf("the install page has no example of %s", name)
	}
	return write(t, name, block[1])
}

func TestManualsValues(t *testing.T) {
	t.Parallel()
	config := render(t, "--values="+example(t, "values.yaml"))["ConfigMap/poisonwatch"].Data["poisonwatch.yml"]
	run(t, lab.BuildExporter(t), "--config.check", "--config.file="+write(t, "poisonwatch.yml", config))
}

func TestManualsPrometheusConfiguration(t *testing.T) {
	t.Parallel()
	run(t, lab.Need(t, "promtool"), "check", "config", example(t, "prometheus.yml"))
}
