package config

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

var (
	repository = os.DirFS("../..")
	yamlBlock  = regexp.MustCompile("(?ms)^ *```ya?ml\n(.*?)^ *```")
)

// yamlExamples returns the YAML of the manual and of deploy, by file.
func yamlExamples(t *testing.T) map[string][]string {
	t.Helper()
	examples := map[string][]string{}
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		top, _, _ := strings.Cut(name, "/")
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (top != "docs" && top != "deploy" || entry.Name() == "templates"):
			return fs.SkipDir
		}
		switch content, _ := fs.ReadFile(repository, name); path.Ext(name) {
		case ".yml", ".yaml":
			examples[name] = []string{string(content)}
		case ".md":
			for _, block := range yamlBlock.FindAllSubmatch(content, -1) {
				examples[name] = append(examples[name], string(block[1]))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return examples
}

// ourSettings returns the part of a document that is a configuration file: all of it, a chart's config value, or nothing.
func ourSettings(t *testing.T, text string) string {
	t.Helper()
	var keys map[string]yaml.Node
	if err := yaml.Unmarshal([]byte(text), &keys); err != nil {
		t.Errorf("%v in:\n%s", err, text)
	}
	if chart, ok := keys["config"]; ok && len(chart.Content) > 0 {
		inner, err := yaml.Marshal(&chart)
		if err != nil {
			t.Fatal(err)
		}
		return string(inner)
	}
	for key := range fields(reflect.ValueOf(file{})) {
		if _, ok := keys[key]; ok {
			return text
		}
	}
	return ""
}

func TestEveryExampleLoads(t *testing.T) {
	loaded := map[string]bool{}
	for name, texts := range yamlExamples(t) {
		for _, text := range texts {
			settings := ourSettings(t, text)
			if settings == "" {
				continue
			}
			for _, ref := range variable.FindAllString(settings, -1) {
				t.Setenv(strings.Trim(ref, "${}"), "example")
			}
			if _, err := load(fileFlag(t, settings)); err != nil {
				t.Errorf("%s: %v in:\n%s", name, err, settings)
			}
			loaded[name] = true
		}
	}
	for _, name := range []string{"docs/configuration.md", "docs/security.md", "docs/install.md"} {
		if !loaded[name] {
			t.Errorf("found no example in %s", name)
		}
	}
}

func TestTheManualNamesEverySetting(t *testing.T) {
	var manual string
	for _, name := range []string{"docs/configuration.md", "docs/security.md"} {
		page, err := fs.ReadFile(repository, name)
		if err != nil {
			t.Fatal(err)
		}
		manual += string(page)
	}
	var names []string
	for _, spec := range slices.Concat(generalFlags, kafkaConnectionFlags, kafkaTuningFlags, rabbitMQConnectionFlags, rabbitMQTuningFlags) {
		names = append(names, spec.name)
	}
	for _, section := range []any{file{}, kafkaEntry{}, Override{}, SASL{}, OAuth2{}, Kerberos{}, rabbitMQEntry{}} {
		names = slices.AppendSeq(names, maps.Keys(fields(reflect.ValueOf(section))))
	}
	for _, name := range names {
		if !strings.Contains(manual, name) {
			t.Errorf("the manual does not name %s", name)
		}
	}
}
