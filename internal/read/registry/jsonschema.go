package registry

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
)

// schemaBase is the made-up address against which a schema's references are resolved. Nothing is fetched from it.
const schemaBase = "registry://schemas/"

type jsonSchema struct {
	registration
	schema *jsonschema.Schema
}

func compileJSON(at registration, text string, imports []imported) (payload.Schema, error) {
	const name = "registered.json"
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // a $ref must not reach a file or a server
	for _, source := range append(imports, imported{name, text}) {
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(source.text))
		if !strings.Contains(source.name, "://") {
			source.name = schemaBase + source.name
		}
		if err == nil {
			err = compiler.AddResource(source.name, document)
		}
		if err != nil {
			return nil, err
		}
	}
	schema, err := compiler.Compile(schemaBase + name)
	if err != nil {
		return nil, err
	}
	return &jsonSchema{at, schema}, nil
}

func (s *jsonSchema) TypeName([]byte) string { return s.schema.Title }

// Decode does not call a body malformed for breaking the schema, which Confluent's clients enforce only on request.
func (s *jsonSchema) Decode(body []byte) payload.Node {
	if node := payload.ParseJSON(body); node.Kind == payload.Malformed {
		return node
	}
	node := payload.Node{Kind: payload.Bytes, Data: body}
	if err := s.validate(body); err != nil {
		node.Fault = "does not fit its own JSON schema: " + err.Error()
	}
	return node
}

// Reads holds the body itself against the reader's schema. Whether one JSON schema accepts all that another does is hard to decide.
func (s *jsonSchema) Reads(writer payload.Schema, body []byte) error {
	if _, ok := writer.(*jsonSchema); !ok {
		return errOtherLanguage
	}
	if err := s.validate(body); err != nil {
		return fmt.Errorf("%w: %w", payload.ErrIfEnforced, err)
	}
	return nil
}

// validate names the rule by its place in the schema. The library's own sentence would quote the value.
func (s *jsonSchema) validate(body []byte) error {
	if len(body) > payload.MaxBodyBytes || isPartial(payload.ParseJSON(body)) {
		return nil // it is beyond the stated limits
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		return errors.New("it is not valid JSON")
	}
	failure, failed := errors.AsType[*jsonschema.ValidationError](s.schema.Validate(document))
	if !failed {
		return nil
	}
	for len(failure.Causes) > 0 {
		failure = slices.MinFunc(failure.Causes, func(a, b *jsonschema.ValidationError) int { return strings.Compare(a.SchemaURL, b.SchemaURL) })
	}
	_, pointer, _ := strings.Cut(failure.SchemaURL, "#")
	return fmt.Errorf("it breaks the rule at %.100q", pointer+"/"+strings.Join(failure.ErrorKind.KeywordPath(), "/"))
}

func isPartial(node payload.Node) bool {
	return node.Partial || slices.ContainsFunc(node.Children, isPartial)
}
