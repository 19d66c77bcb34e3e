package report_test

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/findings"
)

// stuckReader is a client that takes nothing until it is released.
type stuckReader struct {
	*httptest.ResponseRecorder
	arrive  func()
	release chan struct{}
}

func (r stuckReader) Write([]byte) (int, error) {
	r.arrive()
	<-r.release
	return 0, http.ErrAbortHandler
}

func TestSlowReadersOf10000FindingsHoldLittleAndBlockNobody(t *testing.T) {
	const readers, allowedEach = 20, 400_000
	source := manyFindings()
	handler := site(func() []findings.Source { return []findings.Source{source} })
	for _, path := range []string{"/", "/api/v1/findings"} {
		before, release := lab.LiveHeap(), make(chan struct{})
		var arrived, finished sync.WaitGroup
		for range readers {
			arrived.Add(1)
			reader := stuckReader{httptest.NewRecorder(), sync.OnceFunc(arrived.Done), release}
			finished.Go(func() { handler.ServeHTTP(reader, httptest.NewRequest(http.MethodGet, path, nil)) })
		}
		arrived.Wait() // it would never end if a stuck reader kept its turn
		each := (lab.LiveHeap() - before) / readers
		close(release)
		finished.Wait()
		if t.Logf("%s: %d bytes for each reader", path, each); each > allowedEach {
			t.Errorf("%s: each reader holds %d bytes, want at most %d", path, each, allowedEach)
		}
	}
}
