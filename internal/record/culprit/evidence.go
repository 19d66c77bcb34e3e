// Package culprit names the record that a Kafka consumer cannot get past.
//
// It learns what is normal from the records that the group has already read, compares each waiting
// record with them, and weighs every difference against chance. It does no I/O: callers hand it records.
//
// The norm holds what the earlier records have in each slot: formats, fields, types, the values of enums, notations
// and magnitudes. A few broken ones are left out of it, since somebody may have skipped them. Kinds of event are learned
// from what goes together: if no record whose "type" is "paid" lacks "amount", though many others do, then a paid one
// must have it. A record that names a new type, or trades several fields for others, is a new kind and not a broken one.
//
// Chance is measured by a rehearsal, which learns from the first eighth of the earlier records and examines the rest.
// The group got past them all, so whatever is new in one of them was harmless. A broken record is strong evidence if
// such novelties would reach that far into the backlog less than 1 time in 100. A record that is only unusual must
// also lie where the consumer is known to fail: at the commit, or in the batch of one that crashes.
package culprit

import "time"

// Confidence says how far a piece of evidence can be trusted.
type Confidence string

const (
	// Strong means that the record is broken, or unusual just where the consumer fails, and that chance does not explain it.
	Strong Confidence = "strong"
	// Weak means that the record is unusual, and may be innocent.
	Weak Confidence = "weak"
)

// Reason is the kind of fault. The set is small and fixed, because it is the value of a metric's label.
type Reason string

// The reasons for which a record is at fault. The cure is to get past the record, and to mend its producer.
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

// A Sign is something that the consumer shows at its commit, and that speaks against an unusual record in its batch.
type Sign string

const (
	// Death is a consumer that went away once. That may have been a plain stop, so it counts only near the commit.
	Death Sign = "death"
	// Crashes is a consumer that keeps dying there.
	Crashes Sign = "crashes"
)

const (
	// MaxFew is the most bad records that are worth a skip. More that share a fault are a release.
	MaxFew = 10
	// Newest is how many of the last waiting records NewestShare is about.
	Newest = 100
	// MaxDetailBytes bounds Detail, which becomes a label's value.
	MaxDetailBytes = 400
)

// Evidence names one suspect record. Its JSON form is public, and holds all of it. It never has a key, a value or a map's key.
type Evidence struct {
	Topic      string     `json:"topic"`
	Partition  int32      `json:"partition"`
	Offset     int64      `json:"offset"`
	Confidence Confidence `json:"confidence"`
	Reason     Reason     `json:"reason"`
	// Detail is one sentence without a full stop, which stays the same while more records arrive, such as
	// `field "amount" is a string and not a number, unlike all 1,000 earlier records`.
	Detail string `json:"detail"`
	// Broken is true for a record that does not parse, fails its checksum or schema, has another format,
	// or in which a field that is always there changes type or name. Any other is well-formed, and only unusual.
	Broken bool `json:"broken"`
	// StrongAfter is the least Sign that makes weak evidence strong. It is empty if none does.
	StrongAfter Sign `json:"strong_after,omitempty"`

	// Behind counts the waiting records ahead of this one: 0 for the very record that the group waits on.
	// It is -1 for the record just before the commit, which a consumer that commits early can be stuck on.
	Behind int `json:"records_ahead"`
	// LastOffset is the offset through which one skip passes this record and the few other bad ones that wait: all that
	// are broken, or all that are unusual in the same way. In a release it is the record's own.
	LastOffset int64 `json:"last_offset"`
	// BatchEnd is the last offset of a damaged batch, in which no single record can be named. Otherwise it is 0.
	BatchEnd int64 `json:"batch_end,omitempty"`

	// Records counts the waiting records that share the fault, with this one. It grows as more are compared.
	Records int `json:"records"`
	// Since is the timestamp of the first of them. It is zero if that record has none.
	Since time.Time `json:"since,omitzero"`
	// Field is the path of the field at fault, such as "items[].price", with * for a name that may be data.
	// It is empty if the fault is not in a field.
	Field string `json:"field,omitempty"`
	// NewestShare is the share, from 0 to 1, of the Newest compared records that have the fault. At 0 the producer has stopped writing them.
	NewestShare float64 `json:"newest_share"`
}

// IsStrong reports whether there is evidence, and it is strong.
func (e *Evidence) IsStrong() bool { return e != nil && e.Confidence == Strong }

// IsRelease reports whether so many records share the fault that the cure is to roll the producer back or to mend
// the consumer, and never a skip. Damaged batches are no release: no consumer can be taught to read them.
func (e *Evidence) IsRelease() bool { return e != nil && e.Records > MaxFew && e.Reason != Checksum }

// Holds reports whether the evidence is about the record at an offset.
func (e *Evidence) Holds(offset int64) bool {
	return e != nil && e.Offset <= offset && offset <= max(e.Offset, e.BatchEnd)
}

// AfterCrash returns the evidence as it stands if the consumer keeps crashing at this commit: an unusual record
// in its batch is then strong, unless chance explains it. It does not change e, which may be nil.
func (e *Evidence) AfterCrash() *Evidence { return e.after(Crashes) }

// AfterDeath is AfterCrash for a consumer that went away once at this commit.
func (e *Evidence) AfterDeath() *Evidence { return e.after(Death) }

func (e *Evidence) after(shown Sign) *Evidence {
	if e == nil || e.StrongAfter != Death && e.StrongAfter != shown {
		return e
	}
	strong := *e
	strong.Confidence, strong.StrongAfter = Strong, ""
	return &strong
}
