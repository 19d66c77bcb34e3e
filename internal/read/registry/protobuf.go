package registry

import (
	"context"
	"errors"
	"fmt"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
)

// protobufDepth is as deep as Java's parser goes.
const protobufDepth = 100

type protobufSchema struct {
	registration
	file protoreflect.FileDescriptor
}

func compileProtobuf(ctx context.Context, at registration, text string, imports []imported) (payload.Schema, error) {
	const name = "registered.proto"
	sources := map[string]string{name: text}
	for _, file := range imports {
		sources[file.name] = file.text
	}
	compiler := protocompile.Compiler{
		Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(sources)}),
	}
	files, err := compiler.Compile(ctx, name)
	if err != nil {
		return nil, err
	}
	return &protobufSchema{at, files[0]}, nil
}

// message follows the indexes at the start of a body to its type. It returns nil if the schema has no such type.
func (s *protobufSchema) message(body []byte) (message protoreflect.MessageDescriptor, encoded []byte) {
	path, encoded, err := new(sr.ConfluentHeader).DecodeIndex(body, payload.MaxDepth)
	if err != nil {
		return nil, nil
	}
	among := s.file.Messages()
	for _, index := range path {
		if index < 0 || index >= among.Len() {
			return nil, nil
		}
		message = among.Get(index)
		among = message.Messages()
	}
	return message, encoded
}

func (s *protobufSchema) TypeName(body []byte) string {
	if message, _ := s.message(body); message != nil {
		return string(message.FullName())
	}
	return ""
}

func (s *protobufSchema) Decode(body []byte) payload.Node {
	message, encoded := s.message(body)
	if message == nil {
		return payload.Broken("names no message of its own Protobuf schema")
	}
	options := proto.UnmarshalOptions{RecursionLimit: protobufDepth, DiscardUnknown: true}
	if options.Unmarshal(encoded, dynamicpb.NewMessage(message)) != nil {
		return payload.Broken("does not fit its own Protobuf schema")
	}
	return payload.Node{Kind: payload.Bytes, Data: body}
}

func (s *protobufSchema) Reads(writer payload.Schema, body []byte) error {
	other, ok := writer.(*protobufSchema)
	if !ok {
		return errOtherLanguage
	}
	written, _ := other.message(body)
	if written == nil {
		return nil // Decode has said so
	}
	read := s.file.Messages().ByName(written.Name())
	if read == nil {
		read, _ = s.message(body)
	}
	if read == nil {
		return errors.New("it is of another type")
	}
	return protobufConflict(read, written, map[[2]protoreflect.FullName]bool{})
}

// protobufConflict matches fields by number, as a reader does. Their names may change freely.
func protobufConflict(read, written protoreflect.MessageDescriptor, done map[[2]protoreflect.FullName]bool) error {
	pair := [2]protoreflect.FullName{read.FullName(), written.FullName()}
	if done[pair] {
		return nil
	}
	done[pair] = true
	for i := range read.Fields().Len() {
		old := read.Fields().Get(i)
		switch now := written.Fields().ByNumber(old.Number()); {
		case now == nil && old.Cardinality() == protoreflect.Required:
			return fmt.Errorf("the required field %.200q is gone", old.Name())
		case now == nil:
		case encoding(old.Kind()) != encoding(now.Kind()):
			return fmt.Errorf("field %.200q changed type from %s to %s", old.Name(), old.Kind(), now.Kind())
		case old.Message() != nil:
			if err := protobufConflict(old.Message(), now.Message(), done); err != nil {
				return err
			}
		}
	}
	return nil
}

// encoding is the same for the kinds that can stand in for each other.
func encoding(kind protoreflect.Kind) protoreflect.Kind {
	switch kind {
	case protoreflect.Int32Kind, protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.BoolKind, protoreflect.EnumKind:
		return protoreflect.Int64Kind
	case protoreflect.Sint32Kind:
		return protoreflect.Sint64Kind
	case protoreflect.Sfixed32Kind:
		return protoreflect.Fixed32Kind
	case protoreflect.Sfixed64Kind:
		return protoreflect.Fixed64Kind
	case protoreflect.StringKind:
		return protoreflect.BytesKind
	default:
		return kind
	}
}
