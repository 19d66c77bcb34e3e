package findings

import (
	"net/url"
	"strconv"
)

// Address is where the status page shows a finding, relative to the page's root.
// It holds only the alert's labels, so an alert rule can write it too, and it survives a restart.
func (s *Source) Address(f *Finding) string {
	return "findings/" + f.Alert + "?" + s.Query(f.Subject)
}

// Query names a subject of this cluster in a URL.
func (s *Source) Query(subject Subject) string {
	query := "broker_cluster=" + url.QueryEscape(s.Name)
	for _, label := range subject.labels() {
		if label.Value != "" {
			query += "&" + label.Label + "=" + url.QueryEscape(label.Value)
		}
	}
	return query
}

// ParseQuery is the reverse of Query.
func ParseQuery(query url.Values) (cluster string, subject Subject) {
	subject = Subject{
		Connector: query.Get("connector"), Group: query.Get("consumergroup"), Topic: query.Get("topic"), VHost: query.Get("vhost"), Queue: query.Get("queue"),
	}
	if partition, err := strconv.ParseInt(query.Get("partition"), 10, 32); err == nil {
		subject.Partition = new(int32(partition))
	}
	return query.Get("broker_cluster"), subject
}

func (s Subject) labels() [6]Coordinate {
	return [...]Coordinate{
		{"connector", s.Connector}, {"consumergroup", s.Group}, {"topic", s.Topic}, {"partition", digits(s.Partition)}, {"vhost", s.VHost}, {"queue", s.Queue},
	}
}

// Label returns the value that the subject gives one of an alert's labels, or "".
func (s Subject) Label(name string) string {
	for _, label := range s.labels() {
		if label.Label == name {
			return label.Value
		}
	}
	return ""
}

// Contains reports whether part has every name that s has. A group contains each of its partitions.
func (s Subject) Contains(part Subject) bool {
	theirs := part.labels()
	for i, label := range s.labels() {
		if label.Value != "" && label != theirs[i] {
			return false
		}
	}
	return true
}
