package main

import (
	"os"
	"strings"
	"testing"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	t.Chdir("../../../alerts")
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, _ := os.ReadFile(name); string(got) != want {
			t.Errorf("%s is stale: run make generate", name)
		}
	}
	if strings.Contains(table(), "{") {
		t.Errorf("an entry's When names a threshold that it does not list:\n%s", table())
	}
}
