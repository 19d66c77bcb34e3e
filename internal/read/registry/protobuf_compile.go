package registry

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
)

// compileProtobuf takes from a schema only what decides whether a body can be read. It is far more lenient than protoc,
// because the registry's text is not always valid source: it spells a map as a message with the option map_entry,
// and imports google/type/* and confluent/* with no reference to them.
func compileProtobuf(at registration, text string, imports []imported) (payload.Schema, error) {
	var files protoregistry.Files
	if err := files.RegisterFile(emptypb.File_google_protobuf_empty_proto); err != nil {
		return nil, err
	}
	var file protoreflect.FileDescriptor
	for _, source := range append(imports, imported{"registered.proto", text}) {
		if _, err := files.FindFileByPath(source.name); err == nil {
			continue
		}
		parsed, err := parseProtobuf(source)
		if err == nil {
			file, err = link(parsed, &files)
		}
		if err == nil {
			err = files.RegisterFile(file)
		}
		if err != nil {
			return nil, err
		}
	}
	return &protobufSchema{at, file}, nil
}

// parseProtobuf reads source text, or a descriptor in base64, as Python's serializer registers one.
func parseProtobuf(source imported) (*descriptorpb.FileDescriptorProto, error) {
	if serialized, err := base64.StdEncoding.DecodeString(source.text); err == nil {
		file := &descriptorpb.FileDescriptorProto{}
		err = proto.Unmarshal(serialized, file)
		file.Name = &source.name
		return file, err
	}
	tree, err := parser.Parse(source.name, strings.NewReader(source.text), reporter.NewHandler(nil))
	if err != nil {
		return nil, err
	}
	parsed, err := parser.ResultFromAST(tree, false, reporter.NewHandler(nil))
	if err != nil {
		return nil, err
	}
	return parsed.FileDescriptorProto(), nil
}

// link resolves a file's types. A type that no file defines, such as a Timestamp, is read as a message with no known field.
func link(file *descriptorpb.FileDescriptorProto, files *protoregistry.Files) (protoreflect.FileDescriptor, error) {
	file.Extension, file.Service = nil, nil
	if empty := emptypb.File_google_protobuf_empty_proto.Path(); !slices.Contains(file.GetDependency(), empty) {
		file.Dependency = append(file.Dependency, empty)
	}
	allowAliases(file.GetEnumType())
	eachMessage(file.GetMessageType(), func(message *descriptorpb.DescriptorProto) {
		message.Extension = nil
		allowAliases(message.GetEnumType())
	})
	lenient := protodesc.FileOptions{AllowUnresolvable: true}
	linked, err := lenient.New(file, files)
	if err != nil {
		return nil, err
	}
	replaceUnknownTypes(file.GetMessageType(), linked.Messages())
	return lenient.New(file, files)
}

func eachMessage(messages []*descriptorpb.DescriptorProto, visit func(*descriptorpb.DescriptorProto)) {
	for _, message := range messages {
		visit(message)
		eachMessage(message.GetNestedType(), visit)
	}
}

// allowAliases stands in for the option allow_alias, since no option is interpreted.
func allowAliases(enums []*descriptorpb.EnumDescriptorProto) {
	for _, enum := range enums {
		numbers := map[int32]bool{}
		for _, value := range enum.GetValue() {
			numbers[value.GetNumber()] = true
		}
		enum.Options = &descriptorpb.EnumOptions{AllowAlias: new(len(numbers) < len(enum.GetValue()))}
	}
}

func replaceUnknownTypes(messages []*descriptorpb.DescriptorProto, linked protoreflect.MessageDescriptors) {
	for i, message := range messages {
		for j, field := range message.GetField() {
			resolved := linked.Get(i).Fields().Get(j)
			if resolved.Message() != nil && resolved.Message().IsPlaceholder() || resolved.Enum() != nil && resolved.Enum().IsPlaceholder() {
				field.Type, field.TypeName = descriptorpb.FieldDescriptorProto_TYPE_MESSAGE.Enum(), new(".google.protobuf.Empty")
				if field.DefaultValue, field.Options = nil, nil; resolved.IsList() { // it may be an enum's numbers, packed
					field.Type, field.TypeName = descriptorpb.FieldDescriptorProto_TYPE_BYTES.Enum(), nil
				}
			}
		}
		replaceUnknownTypes(message.GetNestedType(), linked.Get(i).Messages())
	}
}

// isMapEntry is true for the entry of a map, however the schema spells it.
func isMapEntry(message protoreflect.MessageDescriptor) bool {
	options, _ := message.Options().(*descriptorpb.MessageOptions)
	return message.IsMapEntry() || slices.ContainsFunc(options.GetUninterpretedOption(), func(option *descriptorpb.UninterpretedOption) bool {
		return len(option.GetName()) == 1 && option.GetName()[0].GetNamePart() == "map_entry"
	})
}
