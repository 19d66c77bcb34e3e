// Package culprit names the record that a Kafka consumer cannot get past.
//
// It learns what is normal from the records that the group has already read, compares each waiting
// record with them, and weighs every difference against chance. It does no I/O: callers hand it records.
package culprit

// Confidence says how far a piece of evidence can be trusted.
type Confidence string

const (
	// Strong means that the group has never met such a record, and that chance does not explain it.
	Strong Confidence = "strong"
	// Weak means that the record is unusual, and may be innocent.
	Weak Confidence = "weak"
)

// Reason is the kind of fault. The set is small and fixed, because it is the value of a metric's label.
type Reason string

// The reasons for which a record is broken. The cure is to get past the record, and to mend its producer.
const (
	Malformed          Reason = "malformed"           // it does not parse, or does not fit its own schema
	FormatChanged      Reason = "format_changed"      // such as text among JSON, or JSON among Avro
	Tombstone          Reason = "tombstone"           // its value is null or empty
	TypeChanged        Reason = "type_changed"        // such as a string where a number always was
	FieldMissing       Reason = "field_missing"       // it lacks a field that its kind always has
	FieldRenamed       Reason = "field_renamed"       // one field is gone, and another has taken its place
	NullField          Reason = "null_field"          // a field is null for the first time
	OddValue           Reason = "odd_value"           // such as a NUL character, or a date in another notation
	UnknownSchema      Reason = "unknown_schema"      // the Schema Registry does not know its schema ID
	IncompatibleSchema Reason = "incompatible_schema" // a reader of the earlier schema cannot read it
	OddKey             Reason = "key"                 // its key is missing, or has another form
	OddHeader          Reason = "header"              // a header is missing, null, or has another form
	OddTimestamp       Reason = "timestamp"           // its timestamp is missing, or far from the others
	Checksum           Reason = "checksum"            // its batch is corrupt
)

// The reasons for which a record is valid, but new to the consumer. The cure is to mend the consumer.
const (
	NewField  Reason = "new_field"  // a field or a header that no earlier record has
	NewValue  Reason = "new_value"  // an enum's value or an event type that no earlier record has
	NewSchema Reason = "new_schema" // a schema that is compatible, or that could not be compared
	NewCodec  Reason = "new_codec"  // its batch is the first with this compression
	Size      Reason = "size"       // it is far larger than the earlier records
	Aborted   Reason = "aborted"    // it is odd, but only a read_uncommitted consumer meets it
)

// RecordIsValid reports whether the reason blames the consumer rather than the record.
// Skipping such a record would lose good data.
func (r Reason) RecordIsValid() bool {
	switch r {
	case NewField, NewValue, NewSchema, NewCodec, Size, Aborted:
		return true
	default:
		return false
	}
}

// Evidence names one suspect record. Its JSON form is public. It never holds a key, a value or a map's key.
type Evidence struct {
	Topic      string     `json:"topic"`
	Partition  int32      `json:"partition"`
	Offset     int64      `json:"offset"`
	Confidence Confidence `json:"confidence"`
	Reason     Reason     `json:"reason"`
	// Detail is one sentence without a full stop, such as
	// `field "amount" is a string and not a number, unlike all 1,000 earlier records`.
	Detail string `json:"detail"`

	// Behind counts the waiting records ahead of this one: 0 for the very record that the group waits on.
	// It is -1 for the record just before the commit, which a consumer that commits early can be stuck on.
	Behind int `json:"-"`
	// LastOffset is above Offset if the evidence is about a whole batch, such as one that fails its checksum.
	LastOffset int64 `json:"-"`
	// Alike counts the other waiting records that differ in the same way. Many mean that a producer has changed.
	Alike int `json:"-"`
}

// IsStrong reports whether there is evidence, and it is strong.
func (e *Evidence) IsStrong() bool { return e != nil && e.Confidence == Strong }
