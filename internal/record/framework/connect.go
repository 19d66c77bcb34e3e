package framework

import (
	"regexp"
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// MayBeConnectConfig reports whether a topic may be the one in which Connect keeps its connectors' settings, with their passwords.
func MayBeConnectConfig(topic *snapshot.Topic) bool {
	return len(topic.Logs) == 1 && strings.Contains(strings.ToLower(topic.Name), "config")
}

const sinkClientPrefix = "connector-consumer-"

var sinkClient = regexp.MustCompile(`^` + sinkClientPrefix + `(.+)-\d+$`)

// SinkOf names the connector whose tasks are a group's members, by their client ID. It is empty for any other group.
func SinkOf(g *snapshot.Group) string {
	if len(g.Members) > 0 && strings.HasPrefix(g.Members[0].ClientID, sinkClientPrefix) {
		if client := sinkClient.FindStringSubmatch(g.Members[0].ClientID); client != nil {
			return client[1]
		}
	}
	return ""
}

// Thrown is what may be shown of a stack trace.
type Thrown struct {
	// Class is that of the innermost exception, or empty.
	Class string
	// The innermost class that says so blames the record or a dependency. Both can be false.
	BlamesRecord, BlamesDependency bool
}

// thrownClass is at the start of a Java trace, or is a cause that follows a frame. A message can quote a record that has "Caused by" in it.
var thrownClass = regexp.MustCompile(`(?m)(?:\A|^\t(?:at |\.\.\. ).*\nCaused by: )([\w$.]+)(?::|\r?$)`)

// Innermost reads a Java stack trace. No part of a message gets out.
func Innermost(trace string) Thrown {
	var out Thrown
	for _, found := range slices.Backward(thrownClass.FindAllStringSubmatch(trace, -1)) {
		class := found[1]
		if len(class) > maxClassLength || !className.MatchString(class) {
			continue
		}
		if out.Class == "" {
			out.Class = strings.Clone(class)
		}
		if out.BlamesRecord, out.BlamesDependency = BlamesRecord(class), BlamesDependency(class); out.BlamesRecord || out.BlamesDependency {
			break
		}
	}
	return out
}
