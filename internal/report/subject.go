package report

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// coordinate is one named part of a Subject, ready to print.
type coordinate struct{ Label, Value string }

func (s Subject) coordinates() []coordinate {
	all := []coordinate{
		{"group", Printable(s.Group)}, {"topic", Printable(s.Topic)},
		{"partition", digits(s.Partition)}, {"offset", digits(s.Offset)},
		{"vhost", Printable(s.VHost)}, {"queue", Printable(s.Queue)},
	}
	return slices.DeleteFunc(all, func(c coordinate) bool { return c.Value == "" })
}

func digits[N int32 | int64](n *N) string {
	if n == nil {
		return ""
	}
	return strconv.FormatInt(int64(*n), 10)
}

// where reads as "group billing, topic orders, partition 0".
func (s Subject) where() string {
	var parts []string
	for _, c := range s.coordinates() {
		parts = append(parts, c.Label+" "+c.Value)
	}
	return strings.Join(parts, ", ")
}

func (s Subject) compare(o Subject) int {
	byName := cmp.Or(
		strings.Compare(s.Group, o.Group), strings.Compare(s.Topic, o.Topic),
		strings.Compare(s.VHost, o.VHost), strings.Compare(s.Queue, o.Queue),
	)
	if byName != 0 || s.Partition == nil || o.Partition == nil {
		return byName
	}
	return cmp.Compare(*s.Partition, *o.Partition)
}
