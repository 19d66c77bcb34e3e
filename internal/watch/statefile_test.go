package watch

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// The files in testdata/state were written by exporters that watched real brokers. A release that changes the format adds its own, and keeps these.
func TestEveryStoredStateOpensWhole(t *testing.T) {
	samples, _ := filepath.Glob("testdata/state/*.json.gz")
	if len(samples) < 2 {
		t.Fatalf("want a sample of each broker, got %q", samples)
	}
	for _, sample := range samples {
		saved, err := stateFile(sample).read()
		if err != nil || len(saved.Findings.Open) == 0 {
			t.Fatalf("%s has no open finding (reading: %v)", sample, err)
		}
		again := filepath.Join(t.TempDir(), "again")
		content, err := saved.pack()
		if err := errors.Join(err, stateFile(again).write(content)); err != nil {
			t.Fatal(err)
		}
		kept := valuesIn(t, again)
		for path, value := range valuesIn(t, sample) {
			if kept[path] != value {
				t.Fatalf("%s: %s was %v, and is now %v", sample, path, value, kept[path])
			}
		}
	}
}

// valuesIn returns each number, text and boolean of a state file by its path.
func valuesIn(t *testing.T, name string) map[string]any {
	file, err := os.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]any{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for name, field := range value {
				walk(path+"."+name, field)
			}
		case []any:
			for i, item := range value {
				walk(fmt.Sprint(path, ".", i), item)
			}
		default:
			values[path] = value
		}
	}
	for line, lines := 1, json.NewDecoder(unpacked); lines.More(); line++ {
		var value any
		if err := lines.Decode(&value); err != nil {
			t.Fatal(err)
		}
		walk(fmt.Sprint("line ", line), value)
	}
	return values
}
