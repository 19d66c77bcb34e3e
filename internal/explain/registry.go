package explain

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
)

const registryPatience = 5 * time.Second

// Registry looks schemas up in a Schema Registry, each of them once.
type Registry struct {
	client  *sr.Client
	schemas map[int]schema
	// down is the first failure to get any answer. It spares later look-ups the wait.
	down error
}

type schema struct {
	sentence string       // what the registry calls it, or why that is unknown
	avro     *avro.Schema // nil for other kinds, and on failure
}

// NewRegistry returns a Registry for the given root URL. The client brings TLS and credentials.
func NewRegistry(url string, client *http.Client) (*Registry, error) {
	c, err := sr.NewClient(sr.URLs(url), sr.HTTPClient(client), sr.UserAgent("poisonwatch"))
	return &Registry{client: c, schemas: map[int]schema{}}, err
}

// compare describes a change of schema. harmless is true only if it is known not to break a reader of the old one.
func (r *Registry) compare(ctx context.Context, oldID, newID int) (sentences []string, harmless bool) {
	old, next := r.schema(ctx, oldID), r.schema(ctx, newID)
	sentences = []string{old.sentence, next.sentence}
	if old.avro == nil || next.avro == nil {
		return sentences, false
	}
	changes, breaks := compareAvro(old.avro, next.avro)
	return append(sentences, changes...), !breaks
}

func (r *Registry) schema(ctx context.Context, id int) schema {
	s, known := r.schemas[id]
	if !known {
		var err error
		if s, err = r.fetch(ctx, id); err != nil {
			s.sentence = fmt.Sprintf("schema ID %d could not be looked up: %s", id, r.blame(err))
		}
		r.schemas[id] = s
	}
	return s
}

func (r *Registry) fetch(ctx context.Context, id int) (schema, error) {
	if r.down != nil {
		return schema{}, r.down
	}
	ctx, cancel := context.WithTimeout(ctx, registryPatience)
	defer cancel()
	found, err := r.client.SchemaByID(ctx, id)
	if err != nil {
		return schema{}, err
	}
	s := schema{sentence: fmt.Sprintf("schema ID %d (%s) is %s", id, found.Type, r.subjects(ctx, id))}
	if found.Type == sr.TypeAvro {
		if s.avro, err = r.parse(ctx, found, &avro.SchemaCache{}, map[sr.SchemaReference]bool{}); err != nil {
			s.sentence += "; its fields could not be read: " + r.blame(err)
		}
	}
	return s, nil
}

func (r *Registry) subjects(ctx context.Context, id int) string {
	versions, err := r.client.SchemaVersionsByID(ctx, id)
	if err != nil {
		return "of an unknown subject: " + r.blame(err)
	}
	if len(versions) == 0 {
		return "in no subject"
	}
	var names []string
	for _, v := range versions[:min(len(versions), suggestions)] {
		names = append(names, fmt.Sprintf("subject %s, version %d", v.Subject, v.Version))
	}
	return strings.Join(names, " and ")
}

// parse reads an Avro schema, after the schemas that it refers to.
func (r *Registry) parse(ctx context.Context, s sr.Schema, types *avro.SchemaCache, done map[sr.SchemaReference]bool) (*avro.Schema, error) {
	for _, ref := range s.References {
		if done[ref] {
			continue
		}
		done[ref] = true
		referenced, err := r.client.SchemaByVersion(ctx, ref.Subject, ref.Version)
		if err != nil {
			return nil, err
		}
		if _, err := r.parse(ctx, referenced.Schema, types, done); err != nil {
			return nil, err
		}
	}
	return types.Parse(s.Schema)
}

// blame words a failure. It leaves out the body of an answer, which may be a proxy's whole page.
func (r *Registry) blame(err error) string {
	answer, answered := errors.AsType[*sr.ResponseError](err)
	switch {
	case !answered:
		if errors.Is(err, context.DeadlineExceeded) {
			r.down = err
		}
		return err.Error()
	case answer.StatusCode == http.StatusUnauthorized:
		return "the Schema Registry refused the credentials (HTTP 401)"
	case answer.StatusCode == http.StatusForbidden:
		return "this user lacks the permission to read the subject in the Schema Registry (HTTP 403)"
	case answer.StatusCode == http.StatusNotFound:
		return "the Schema Registry does not know it (HTTP 404); the producer may use another registry"
	default:
		return fmt.Sprintf("the Schema Registry answered HTTP %d", answer.StatusCode)
	}
}
