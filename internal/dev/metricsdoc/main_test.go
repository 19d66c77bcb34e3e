package main

import (
	"bytes"
	"os"
	"testing"

	"github.com/poisonwatch/poisonwatch/collectors"
)

func TestReferenceIsCurrent(t *testing.T) {
	want, err := render()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(output); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s is stale (%v): run make generate", output, err)
	}
	for _, m := range append(collectors.Metrics(), collectors.Metric{Name: "poisonwatch_build_info"}) {
		if !bytes.Contains(want, []byte("| `"+m.Name+"` |")) {
			t.Errorf("no section of the reference has %s", m.Name)
		}
	}
}
