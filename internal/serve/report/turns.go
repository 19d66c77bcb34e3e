package report

import (
	"bytes"
	"net/http"
	"time"
)

// pagesAtOnce bounds memory: making a page sorts and groups every finding, although it shows only 100.
const pagesAtOnce = 2

// inTurn makes a few pages at a time. Each is sent only once it is made, so a slow reader holds nobody up.
type inTurn struct{ turns chan struct{} }

func (t inTurn) serve(makePage http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case t.turns <- struct{}{}:
		case <-r.Context().Done():
			return
		}
		held := &heldResponse{ResponseWriter: w}
		func() {
			defer func() { <-t.turns }()
			makePage(held, r)
		}()
		// The wait for a turn is not the client's fault. Either call fails only when the client has left.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(WriteTimeout))
		_, _ = held.body.WriteTo(w)
	})
}

// WriteTimeout is how long a client may take over one response.
const WriteTimeout = 2 * time.Minute

// heldResponse keeps a response's body back.
type heldResponse struct {
	http.ResponseWriter
	body bytes.Buffer
}

func (h *heldResponse) Write(p []byte) (int, error) { return h.body.Write(p) }
