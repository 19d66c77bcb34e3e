package deploy

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/bcrypt"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// examples returns the manual's code blocks in one language, by page.
func examples(t *testing.T, language string) map[string][]string {
	t.Helper()
	fenced := regexp.MustCompile("(?ms)^ *```" + language + "\n(.*?)^ *```")
	byPage := map[string][]string{}
	for _, pages := range []string{"../*.md", "../docs/*.md", "../alerts/runbooks/*.md"} {
		for page, text := range files(t, pages) {
			for _, block := range fenced.FindAllStringSubmatch(text, -1) {
				byPage[page] = append(byPage[page], block[1])
			}
		}
	}
	if len(byPage["README.md"]) == 0 {
		t.Fatalf("found no %s in the README", language)
	}
	return byPage
}

func TestManualsExamplesLoad(t *testing.T) {
	exporter := lab.BuildExporter(t)
	loadFiles(t, exporter)
	loadFlags(t, exporter)
}

// loadFiles takes a file of no known kind for the exporter's, so a new kind fails until it has a case here.
func loadFiles(t *testing.T, exporter string) {
	t.Helper()
	for page, blocks := range examples(t, "ya?ml") {
		for _, text := range blocks {
			t.Run(page, func(t *testing.T) {
				for _, variable := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllStringSubmatch(text, -1) {
					t.Setenv(variable[1], "example")
				}
				var document map[string]yaml.Node
				decode(t, text, &document)
				switch keys := slices.Collect(maps.Keys(document)); {
				case slices.Contains(keys, "rule_files"):
					loadPrometheusConfig(t, text)
				case slices.Contains(keys, "tls_server_config"):
					run(t, exporter, "--config.check", "--kafka.broker=kafka", "--web.config.file="+writeWebConfig(t, text))
				case slices.Contains(keys, "config"):
					run(t, exporter, "--config.check", configFlag(t, render(t, "--values="+write(t, "values.yaml", text))))
				default:
					run(t, exporter, "--config.check", "--config.file="+write(t, "poisonwatch.yml", text))
				}
			})
		}
	}
}

// loadPrometheusConfig puts the rules beside the file, as the manual says to.
func loadPrometheusConfig(t *testing.T, text string) {
	t.Helper()
	path := write(t, "prometheus.yml", text)
	writeBeside(t, path, files(t, "../alerts/*.rules.yml"))
	if out := run(t, lab.Need(t, "promtool"), "check", "config", path); !strings.Contains(out, "rules found") {
		t.Errorf("Prometheus would load no rules:\n%s", out)
	}
}

func writeWebConfig(t *testing.T, text string) (path string) {
	t.Helper()
	hash, err := bcrypt.GenerateFromPassword([]byte("example"), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	path = write(t, "web.yml", strings.Replace(text, "<hash>", string(hash), 1))
	server := lab.NewCA(t).Issue(t)
	writeBeside(t, path, map[string]string{"server.pem": read(t, server.CertFile), "server.key": read(t, server.KeyFile)})
	return path
}

func writeBeside(t *testing.T, path string, contents map[string]string) {
	t.Helper()
	for name, text := range contents {
		if err := os.WriteFile(filepath.Join(filepath.Dir(path), name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

var (
	exportLine = regexp.MustCompile(`(?m)^export (POISONWATCH_\w+)=(.*)`)
	// serveLine is a command that runs the exporter on flags alone.
	serveLine = regexp.MustCompile(`(?m)^(?:\./)?poisonwatch (--(?:kafka|rabbitmq)\.[^#\n]*)`)
)

func loadFlags(t *testing.T, exporter string) {
	t.Helper()
	loaded := 0
	for page, blocks := range examples(t, "sh") {
		for _, text := range blocks {
			for _, line := range serveLine.FindAllStringSubmatch(strings.NewReplacer("\\\n", "", "'", "").Replace(text), -1) {
				loaded++
				t.Run(page, func(t *testing.T) {
					for _, variable := range exportLine.FindAllStringSubmatch(text, -1) {
						t.Setenv(variable[1], variable[2])
					}
					run(t, exporter, append(strings.Fields(line[1]), "--config.check")...)
				})
			}
		}
	}
	if loaded == 0 {
		t.Error("found no command that runs the exporter")
	}
}
