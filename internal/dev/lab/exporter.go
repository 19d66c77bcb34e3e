package lab

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// BuildExporter builds the poisonwatch binary for one test, and returns its path.
func BuildExporter(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "poisonwatch")
	if out, err := exec.Command("go", "build", "-o", path, "github.com/poisonwatch/poisonwatch/cmd/exporter").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	return path
}
