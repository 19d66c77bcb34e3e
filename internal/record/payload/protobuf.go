package payload

import (
	"fmt"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// parseProtobuf reads one level of a message by its wire format alone. Its fields are named "#1", "#2" and so on.
// The wire format does not tell a string from a nested message, so both are left as Bytes.
func parseProtobuf(data []byte) Node {
	node := Node{Kind: Protobuf}
	for rest := data; len(rest) > 0; {
		number, wireType, tagLength := protowire.ConsumeTag(rest)
		field, length := Node{}, -1
		if tagLength > 0 && number.IsValid() {
			field, length = protobufValue(wireType, rest[tagLength:])
		}
		if length < 0 {
			return Broken(fmt.Sprintf("is not a whole Protobuf message: it fails at byte %d of %d", len(data)-len(rest), len(data)))
		}
		rest = rest[tagLength+length:]
		if node.Partial = len(node.Children) >= MaxNodes-1; !node.Partial {
			field.Name = "#" + strconv.Itoa(int(number))
			node.Children = append(node.Children, field)
		}
	}
	return node
}

// protobufValue returns a negative length on failure. It refuses groups: they are long deprecated, and "{" would open one.
func protobufValue(wireType protowire.Type, data []byte) (_ Node, length int) {
	switch wireType {
	case protowire.VarintType:
		value, length := protowire.ConsumeVarint(data)
		return Node{Kind: Varint, Number: float64(int64(value))}, length
	case protowire.Fixed32Type:
		_, length := protowire.ConsumeFixed32(data)
		return Node{Kind: Fixed4}, length
	case protowire.Fixed64Type:
		_, length := protowire.ConsumeFixed64(data)
		return Node{Kind: Fixed8}, length
	case protowire.BytesType:
		value, length := protowire.ConsumeBytes(data)
		return Node{Kind: Bytes, Data: value}, length
	default:
		return Node{}, -1
	}
}

// parseIndexedProtobuf reads the body of a Confluent frame. It begins with the path to the message's type in its schema,
// which becomes a field, because it names the kind of event.
func parseIndexedProtobuf(body []byte) Node {
	path, message, err := confluent.DecodeIndex(body, MaxDepth)
	if err != nil {
		return Broken("is not a whole Protobuf message: it has no message index")
	}
	node := parseProtobuf(message)
	if node.Kind == Protobuf {
		node.Children = append(node.Children, Node{Name: "message index", Kind: String, Data: fmt.Append(nil, path)})
	}
	return node
}
