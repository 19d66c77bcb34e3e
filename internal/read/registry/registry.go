// Package registry looks schemas up in a Schema Registry, and checks payloads against them.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	promconfig "github.com/prometheus/common/config"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/record/payload"
)

const (
	lookupTimeout  = 5 * time.Second
	maxAnswerBytes = 4 << 20
	maxReferences  = 100
	// maxLookups bounds one search: corrupt records can each name another ID.
	maxLookups = 100
	maxCached  = 1000
)

var errTooManyLookups = fmt.Errorf("it was not looked up, because the records name over %d schemas", maxLookups)

// Client asks one Schema Registry. It is safe for concurrent use. A nil Client stands for no registry.
type Client struct {
	api *sr.Client

	mu     sync.Mutex
	cached map[question]payload.Schema // a schema never changes once it has an ID
}

// New returns nil if the endpoint has no URL.
func New(endpoint config.Endpoint) (*Client, error) {
	if endpoint.URL == nil {
		return nil, nil
	}
	if endpoint.HTTP.OAuth2 != nil {
		endpoint.HTTP.OAuth2 = new(*endpoint.HTTP.OAuth2) // the client writes to it, and a reload would take that for a change
	}
	client, err := promconfig.NewClientFromConfig(endpoint.HTTP, "schema_registry", promconfig.WithKeepAlivesDisabled())
	if err != nil {
		return nil, fmt.Errorf("the Schema Registry's settings: %w", err)
	}
	client.Transport = boundedAnswers{client.Transport}
	api, err := sr.NewClient(sr.URLs(endpoint.URL.String()), sr.HTTPClient(client), sr.UserAgent("poisonwatch"))
	return &Client{api: api, cached: map[question]payload.Schema{}}, err
}

type boundedAnswers struct{ http.RoundTripper }

func (b boundedAnswers) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := b.RoundTripper.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxAnswerBytes)
	}
	return resp, err
}

// ForSearch returns the schemas for one search. Each ID gets the same answer throughout,
// so that a registry that comes or goes does not make records look different.
func (c *Client) ForSearch(ctx context.Context) payload.Schemas {
	if c == nil {
		return nil
	}
	return subjectSchemas{searchSchemas: &searchSchemas{ctx: ctx, client: c, answers: map[question]answer{}}}
}

// A question names a schema. An ID is unique only within a context, which the registry finds by the subject.
type question struct {
	subject string
	id      payload.SchemaID
}

type subjectSchemas struct {
	*searchSchemas
	subject string
}

func (s subjectSchemas) Under(subject string) payload.Schemas {
	return subjectSchemas{s.searchSchemas, subject}
}

type answer struct {
	schema payload.Schema
	err    error
}

type searchSchemas struct {
	ctx     context.Context
	client  *Client
	answers map[question]answer
	// silence is the first time-out. It spares later look-ups the wait.
	silence error
}

func (s subjectSchemas) Lookup(id payload.SchemaID) (payload.Schema, error) {
	q := question{s.subject, id}
	a, asked := s.answers[q]
	switch {
	case asked:
		return a.schema, a.err
	case s.silence != nil:
		return nil, s.silence
	case len(s.answers) == maxLookups:
		return nil, errTooManyLookups
	}
	schema, err := s.client.lookup(s.ctx, q)
	if a.schema = schema; err != nil {
		a = answer{err: blame(err)}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		s.silence = a.err
	}
	s.answers[q] = a
	return a.schema, a.err
}

func (c *Client) lookup(ctx context.Context, q question) (payload.Schema, error) {
	c.mu.Lock()
	schema := c.cached[q]
	c.mu.Unlock()
	if schema != nil {
		return schema, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	found, err := c.fetch(ctx, q)
	if q.subject != "" && (isStatus(err, http.StatusNotFound) || isStatus(err, http.StatusForbidden)) {
		found, err = c.fetch(ctx, question{id: q.id}) // the subject may be named after the record's type
	}
	if isStatus(err, http.StatusNotFound) {
		return nil, payload.ErrUnknownSchema
	}
	if err != nil {
		return nil, err
	}
	var imports []imported
	if err := c.fetchReferences(ctx, found, map[sr.SchemaReference]bool{}, &imports); err != nil {
		return nil, err
	}
	if schema, err = compile(found, imports); err != nil {
		return nil, errUnreadable
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.cached) == maxCached {
		clear(c.cached)
	}
	c.cached[q] = schema
	return schema, nil
}

func (c *Client) fetch(ctx context.Context, q question) (found sr.SubjectSchema, err error) {
	if q.id.GUID != "" {
		return c.api.SchemaByGUID(ctx, q.id.GUID)
	}
	ctx = sr.WithParams(ctx, sr.Subject(q.subject))
	if found.Schema, err = c.api.SchemaByID(ctx, q.id.Number); err != nil {
		return found, err
	}
	// The subject only helps a person find the schema, and takes a permission of its own.
	if versions, _ := c.api.SchemaVersionsByID(ctx, q.id.Number); len(versions) > 0 {
		found.Subject, found.Version = versions[0].Subject, versions[0].Version
	}
	return found, nil
}

// contextPrefix matches the context of a subject such as ":.staging:orders-value". Its references lie in the same one.
var contextPrefix = regexp.MustCompile(`^:\.[^:]*:`)

// imported is a schema that another refers to by name.
type imported struct{ name, text string }

// fetchReferences lists each schema after those that it refers to.
func (c *Client) fetchReferences(ctx context.Context, of sr.SubjectSchema, done map[sr.SchemaReference]bool, imports *[]imported) error {
	for _, reference := range of.References {
		if !contextPrefix.MatchString(reference.Subject) {
			reference.Subject = contextPrefix.FindString(of.Subject) + reference.Subject
		}
		if done[reference] {
			continue
		}
		if done[reference] = true; len(done) > maxReferences {
			return errUnreadable
		}
		found, err := c.api.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		if err == nil {
			err = c.fetchReferences(ctx, found, done, imports)
		}
		if err != nil {
			return err
		}
		*imports = append(*imports, imported{reference.Name, found.Schema.Schema})
	}
	return nil
}

func compile(found sr.SubjectSchema, imports []imported) (payload.Schema, error) {
	at := registration{found.Subject, found.Version, found.Type}
	switch found.Type {
	case sr.TypeProtobuf:
		return compileProtobuf(at, found.Schema.Schema, imports)
	case sr.TypeJSON:
		return compileJSON(at, found.Schema.Schema, imports)
	default:
		return compileAvro(at, found.Schema.Schema, imports)
	}
}

// registration is where a schema is registered.
type registration struct {
	subject  string // empty if the registry did not say
	version  int
	language sr.SchemaType
}

func (r registration) String() string {
	if r.subject == "" {
		return r.language.String()
	}
	return fmt.Sprintf("subject %.100q, version %d", r.subject, r.version)
}

func (r registration) SharesTopic(typeName string) bool {
	return typeName != "" && strings.HasSuffix(r.subject, typeName)
}

var (
	errUnreadable    = errors.New("the schema itself could not be read")
	errOtherLanguage = errors.New("it is in another schema language")
)

func isStatus(err error, status int) bool {
	answer, answered := errors.AsType[*sr.ResponseError](err)
	return answered && answer.StatusCode == status
}

// blame words a failure. It leaves out the URL, and the body of an answer, which may be a proxy's whole page.
func blame(err error) error {
	answer, answered := errors.AsType[*sr.ResponseError](err)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	network, unreachable := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, payload.ErrUnknownSchema), errors.Is(err, errUnreadable):
		return err
	case isStatus(err, http.StatusUnauthorized):
		return errors.New("the Schema Registry refused the credentials: HTTP 401")
	case isStatus(err, http.StatusForbidden):
		return errors.New("this user may not read it in the Schema Registry: HTTP 403")
	case answered:
		return fmt.Errorf("the Schema Registry answered HTTP %d", answer.StatusCode)
	case tooLarge:
		return fmt.Errorf("the Schema Registry's answer is over %d MiB", maxAnswerBytes>>20)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the Schema Registry did not answer within %s", lookupTimeout)
	case unreachable:
		return fmt.Errorf("the Schema Registry cannot be reached: %w", network.Err)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("the Schema Registry cannot be asked: %w", request.Err)
	}
	return errors.New("the Schema Registry's answer is not a schema")
}
