package rabbitmq

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzhttp"
	rabbithole "github.com/michaelklishin/rabbit-hole/v2"
	promconfig "github.com/prometheus/common/config"

	"github.com/poisonwatch/poisonwatch/internal/config"
)

// maxResponseBytes caps one answer, after decompression. It is enough for about 250,000 queues.
const maxResponseBytes = 128 << 20

// promptRefusal is how soon a port closes a connection that speaks the wrong protocol.
const promptRefusal = 2 * time.Second

// statusError is a refusal by the API, or by a proxy in front of it.
type statusError struct {
	code int
	// reason is RabbitMQ's own. It is matched but never printed: a proxy may echo credentials.
	reason string
	// listening is what a health check that fails lists.
	listening nodePorts
}

func (e *statusError) Error() string {
	return fmt.Sprintf("HTTP %d %s", e.code, http.StatusText(e.code))
}

func hasStatus(err error, code int) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && status.code == code
}

// api is the management API.
type api struct {
	// roots holds an address for each node that may be asked. Requests go to roots[current].
	roots    []*url.URL
	current  int
	client   *http.Client
	pool     http.RoundTripper // the client's transport, below decompression
	maxBytes int64
	// knownScheme is set once a port has answered, or has kept a request for longer than one that expects TLS would.
	knownScheme atomic.Bool
}

func newAPI(cfg config.RabbitMQ) (*api, error) {
	client, err := promconfig.NewClientFromConfig(cfg.HTTP, "rabbitmq", promconfig.WithUserAgent("poisonwatch"))
	if err != nil {
		return nil, err
	}
	a := &api{roots: append([]*url.URL{cfg.URL}, cfg.OtherURLs...), client: client, pool: client.Transport, maxBytes: maxResponseBytes}
	client.Transport = gzhttp.Transport(a.pool, gzhttp.TransportEnableZstd(false))
	return a, nil
}

func (a *api) root() *url.URL { return a.roots[a.current] }

// turnToNextNode sends the requests that follow to the next address.
func (a *api) turnToNextNode() { a.current = (a.current + 1) % len(a.roots) }

func (a *api) close() { (&http.Client{Transport: a.pool}).CloseIdleConnections() }

// send makes one request, and returns only a successful answer, capped in size.
func (a *api) send(ctx context.Context, method, address string, body io.Reader) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return nil, err
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	start := time.Now()
	res, err := a.client.Do(req)
	if err == nil && res.StatusCode == http.StatusOK || errors.Is(err, io.EOF) && time.Since(start) > promptRefusal {
		a.knownScheme.Store(true)
	}
	if err != nil {
		return nil, err
	}
	res.Body = http.MaxBytesReader(nil, res.Body, a.maxBytes)
	if res.StatusCode == http.StatusOK {
		return res, nil
	}
	defer res.Body.Close()
	var refusal struct {
		Reason string
		nodePorts
	}
	_ = json.NewDecoder(res.Body).Decode(&refusal) // only RabbitMQ's own refusals are JSON
	return nil, &statusError{code: res.StatusCode, reason: refusal.Reason, listening: refusal.nodePorts}
}

// call decodes the answer into our own types. It is for what rabbit-hole's lack: limits by policy,
// peeks, and the difference between absent and zero.
func (a *api) call(ctx context.Context, method, path string, body io.Reader, into any) error {
	res, err := a.send(ctx, method, a.root().String()+"/api/"+path, body)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	data, err := io.ReadAll(res.Body)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func (a *api) get(ctx context.Context, path string, into any) error {
	return a.call(ctx, http.MethodGet, path, nil, into)
}

// hole returns a rabbit-hole client that asks only for the given columns. Its requests go through send,
// and so gain the context, our credentials, kept-alive connections and typed refusals.
func (a *api) hole(ctx context.Context, query string) *rabbithole.Client {
	client := &rabbithole.Client{Endpoint: a.root().String()}
	client.SetTransport(roundTripper(func(req *http.Request) (*http.Response, error) {
		return a.send(ctx, req.Method, strings.TrimSuffix(req.URL.String(), "/")+query, nil)
	}))
	return client
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// columns is the query that narrows an answer to the named fields.
func columns(names string) string { return "?columns=" + strings.Join(strings.Fields(names), ",") }

func queuePath(vhost, name string) string {
	return "queues/" + url.PathEscape(vhost) + "/" + url.PathEscape(name)
}

// object is a JSON object with keys that users choose. RabbitMQ writes an empty one as [].
type object map[string]json.RawMessage

func (o *object) UnmarshalJSON(data []byte) error {
	if string(data) == "[]" {
		data = []byte("{}")
	}
	return json.Unmarshal(data, (*map[string]json.RawMessage)(o))
}

// field returns a key's value, or nil if it is absent or of another type.
func field[T any](o object, key string) *T {
	raw, ok := o[key]
	if !ok {
		return nil
	}
	var value *T
	if json.Unmarshal(raw, &value) != nil {
		return nil
	}
	return value
}

// fieldOrZero returns a key's value, or the zero value if it is absent or of another type.
func fieldOrZero[T any](o object, key string) (value T) {
	if found := field[T](o, key); found != nil {
		return *found
	}
	return value
}

// listed makes an error of a list that was answered with null, which would otherwise read as an empty one.
func listed[T any](list []T, err error) ([]T, error) {
	if err == nil && list == nil {
		return nil, errNotRabbitMQ
	}
	return list, err
}

// getList reads a list into our own types.
func getList[T any](ctx context.Context, a *api, path string) ([]T, error) {
	var list []T
	err := a.get(ctx, path, &list)
	return listed(list, err)
}
