// Package payload turns the bytes of a key, a value or a header into a tree of typed fields,
// whatever their format. It does no I/O, and no input costs more than time in proportion to its size.
package payload

// The limits of one payload's tree. What lies beyond them is checked for syntax, but not kept.
const (
	MaxDepth    = 32
	MaxNodes    = 10_000
	MaxElements = 1_000 // of one array
)

// Kind is the type of a field, or the format of a whole payload.
type Kind uint8

// The kinds. Those up to Object are JSON's types, and Avro's types map to them.
const (
	Absent Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object

	Bytes // not read yet: a Reading decides what they are
	Empty
	Numeral // a number that is written out in digits
	Text
	Fixed2 // a binary number of 2 bytes
	Fixed4
	Fixed8
	Fixed16
	Varint
	Protobuf
	Row // a line of columns, as in CSV
	XML
	Framed     // a schema's ID and a body
	Compressed // by the application, and not as a batch
	Binary
	Malformed

	KindCount
)

var kindNames = [KindCount]string{
	Absent: "missing", Null: "null", Bool: "a boolean", Number: "a number", String: "a string", Array: "an array", Object: "an object",
	Bytes: "bytes", Empty: "empty", Numeral: "a number in digits", Text: "text",
	Fixed2: "a 2-byte number", Fixed4: "a 4-byte number", Fixed8: "an 8-byte number", Fixed16: "a 16-byte ID",
	Varint: "an integer", Protobuf: "a Protobuf message", Row: "a line of columns", XML: "XML",
	Framed: "framed with a schema ID", Compressed: "compressed", Binary: "binary", Malformed: "malformed",
}

// String completes the sentence "The field is ...".
func (k Kind) String() string { return kindNames[k] }

// Format is String for a whole payload, where an object or an array means JSON.
func (k Kind) Format() string {
	switch k {
	case Object:
		return "a JSON object"
	case Array:
		return "a JSON array"
	default:
		return k.String()
	}
}

// HasFields reports whether a node's children are named.
func (k Kind) HasFields() bool {
	return k == Object || k == Protobuf || k == Row || k == XML || k == Framed || k == Compressed
}

// Node is a payload, or one field or element of it.
type Node struct {
	Name string
	Kind Kind
	// Partial is true if a limit has cut the children short. A field that is not among them may still exist.
	Partial bool
	// IsMap is true for an Object whose names are data, by the word of its schema.
	IsMap bool
	// Escaped is true for a long JSON String whose Data still holds its escapes. DecodeEscape reads them.
	Escaped bool
	// Data is the content of a String, of Text and of other bytes. It shares the payload's memory.
	Data     []byte
	Number   float64 // of a Number, a Numeral or a Varint; 0 or 1 for a Bool
	Children []Node  // a name occurs more than once for a repeated field
	Fault    string  // completes "The value ..." for a Malformed node. It quotes nothing of the payload
	Frame    *Frame  // for a Framed node
}

// Count returns the number of nodes in the tree.
func (n *Node) Count() int {
	count := 1
	for i := range n.Children {
		count += n.Children[i].Count()
	}
	return count
}

// Broken returns a Malformed node.
func Broken(fault string) Node { return Node{Kind: Malformed, Fault: fault} }
