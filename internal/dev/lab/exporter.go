package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// BuildExporter builds the poisonwatch binary for one test, and returns its path.
// `make test` builds it once for all packages, and names it in POISONWATCH_TEST_BINARY.
func BuildExporter(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "poisonwatch")
	build := exec.Command("go", "run", "-exec=cp", "github.com/poisonwatch/poisonwatch/cmd/exporter", path) // unlike go build, it caches what it links
	if built := os.Getenv("POISONWATCH_TEST_BINARY"); built != "" {
		build = exec.Command("cp", built, path)
	}
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", build, err, out)
	}
	return path
}
