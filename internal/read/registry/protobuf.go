package registry

import (
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
)

// protobufDepth is as deep as Java's parser goes.
const protobufDepth = 100

const unreadable = math.MaxInt

type protobufSchema struct {
	registration
	file protoreflect.FileDescriptor
}

// message follows the indexes at the start of a body to its type. It returns nil if the schema has no such type.
// Java's serializer does not count the entries of maps among a message's nested types, and Go's and Python's do.
// Where that matters, the type that the body fits is meant.
func (s *protobufSchema) message(body []byte) (message protoreflect.MessageDescriptor, encoded []byte) {
	path, encoded, err := new(sr.ConfluentHeader).DecodeIndex(body, payload.MaxDepth)
	if err != nil {
		return nil, nil
	}
	asJava, asGo := s.follow(path, false), s.follow(path, true)
	if asJava == nil || asGo != nil && asGo != asJava && !isMapEntry(asGo) && misfit(asGo, encoded) < misfit(asJava, encoded) {
		return asGo, encoded
	}
	return asJava, encoded
}

func (s *protobufSchema) follow(path []int, countMapEntries bool) (message protoreflect.MessageDescriptor) {
	among := s.file.Messages()
	for _, index := range path {
		var counted []protoreflect.MessageDescriptor
		for i := range among.Len() {
			if countMapEntries || !isMapEntry(among.Get(i)) {
				counted = append(counted, among.Get(i))
			}
		}
		if index < 0 || index >= len(counted) {
			return nil
		}
		message, among = counted[index], counted[index].Messages()
	}
	return message
}

// misfit counts the bytes that a type has no field for. It is unreadable if they do not parse as that type.
func misfit(message protoreflect.MessageDescriptor, encoded []byte) int {
	decoded := dynamicpb.NewMessage(message)
	if (proto.UnmarshalOptions{RecursionLimit: protobufDepth}).Unmarshal(encoded, decoded) != nil {
		return unreadable
	}
	return len(decoded.GetUnknown())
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
	if misfit(message, encoded) == unreadable {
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
			return fmt.Errorf("the required field %.100q is gone", old.Name())
		case now == nil:
		case encoding(old.Kind()) != encoding(now.Kind()):
			return fmt.Errorf("field %.100q changed type from %s to %s", old.Name(), old.Kind(), now.Kind())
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
