package findings

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// Subject says where a finding is. Fields that do not apply are empty.
type Subject struct {
	Connector string `json:"connector,omitempty"`
	Group     string `json:"consumergroup,omitempty"`
	Topic     string `json:"topic,omitempty"`
	Partition *int32 `json:"partition,omitempty"`
	Offset    *int64 `json:"offset,omitempty"`
	VHost     string `json:"vhost,omitempty"`
	Queue     string `json:"queue,omitempty"`
}

// arguments are the flags that make explain look at the subject.
func (s Subject) arguments() []string {
	var arguments []string
	for _, c := range []Coordinate{{"group", s.Group}, {"topic", s.Topic}, {"partition", digits(s.Partition)}, {"vhost", s.VHost}, {"queue", s.Queue}} {
		if c.Value != "" {
			arguments = append(arguments, "--"+c.Label+"="+c.Value)
		}
	}
	return arguments
}

// Coordinate is one named part of a Subject, ready to print.
type Coordinate struct{ Label, Value string }

// Coordinates returns the parts that apply.
func (s Subject) Coordinates() []Coordinate {
	all := []Coordinate{
		{"connector", phrase.Printable(s.Connector)}, {"group", phrase.Printable(s.Group)}, {"topic", phrase.Printable(s.Topic)},
		{"partition", digits(s.Partition)}, {"offset", digits(s.Offset)},
		{"vhost", phrase.Printable(s.VHost)}, {"queue", phrase.Printable(s.Queue)},
	}
	return slices.DeleteFunc(all, func(c Coordinate) bool { return c.Value == "" })
}

func digits[N int32 | int64](n *N) string {
	if n == nil {
		return ""
	}
	return strconv.FormatInt(int64(*n), 10)
}

// Where reads as "group billing, topic orders, partition 0".
func (s Subject) Where() string {
	var parts []string
	for _, c := range s.Coordinates() {
		parts = append(parts, c.Label+" "+c.Value)
	}
	return strings.Join(parts, ", ")
}

// Compare orders subjects by name, and then by partition.
func (s Subject) Compare(o Subject) int {
	byName := cmp.Or(
		strings.Compare(s.Connector, o.Connector), strings.Compare(s.Group, o.Group), strings.Compare(s.Topic, o.Topic),
		strings.Compare(s.VHost, o.VHost), strings.Compare(s.Queue, o.Queue),
	)
	if byName != 0 || s.Partition == nil || o.Partition == nil {
		return byName
	}
	return cmp.Compare(*s.Partition, *o.Partition)
}

// whole is the subject without its partition and offset.
func (s Subject) whole() Subject {
	s.Partition, s.Offset = nil, nil
	return s
}

// place is a subject in a form that can be compared. Its partition is -1 if there is none.
type place struct {
	connector, group, topic, vhost, queue string
	partition                             int32
}

func (s Subject) place() place {
	if s.Connector != "" { // its group may turn up later
		return place{connector: s.Connector, partition: -1}
	}
	at := place{"", s.Group, s.Topic, s.VHost, s.Queue, -1}
	if s.Partition != nil {
		at.partition = *s.Partition
	}
	return at
}

func (at place) subject() Subject {
	s := Subject{Connector: at.connector, Group: at.group, Topic: at.topic, VHost: at.vhost, Queue: at.queue}
	if at.partition >= 0 {
		s.Partition = &at.partition
	}
	return s
}
