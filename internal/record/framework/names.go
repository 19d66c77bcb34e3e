// Package framework knows how client frameworks name and label their dead letters, on both brokers.
package framework

import (
	"fmt"
	"regexp"
	"strings"
)

// Kind is what a name says about a topic or queue.
type Kind int

// The kinds of name.
const (
	Ordinary Kind = iota
	DeadLetter
	Retry // holds messages that will be tried again, or that are only delayed
)

// Match is the reading of one name.
type Match struct {
	Kind Kind
	// Source is the existing topic or queue that a dead-letter name points to, if any.
	Source string
	Reason string
}

const separators = "-._:/ "

var (
	numberedRetry = regexp.MustCompile(`(?i)[-._](retry|wait|delay|delayed|backoff)([-._]?\d+[a-z]{0,3})+$`)
	plainRetry    = regexp.MustCompile(`(?i:(^|[-._])retr(y|ies)([-._]?queue)?)$|[a-z]Retry(Queue)?$`)
	// weakSuffix also ends ordinary names, such as frontend-error. "failed" is left out: it ends too many domain events.
	weakSuffix = regexp.MustCompile(`(?i)^(.+?)[-._]((?:errors?|dead|poison(?:[-._]?pills?)?|parking[-._]?lot)(?:[-._]?(?:topic|queue))?)$`)

	unbrokenMarker = regexp.MustCompile(`(?i)^(.*?)[-._]?(dl[qt]|dead[-._]?letters?(?:[-._]?(?:topic|queue))?)$`)

	kafkaInternal  = regexp.MustCompile(`(?i)^__|-(changelog|repartition|subscription-(registration|response)(-\d+)?-topic)$`)
	confluentError = regexp.MustCompile(`(?i)^error-lcc-[a-z0-9]+$`)
	errorPrefix    = regexp.MustCompile(`(?i)^error\.(.+)$`)

	delayQueue      = regexp.MustCompile(`(?i)^nsb\.(v\d+\.)?delay-level-\d+$|^delay_.*_\d+_(retry|delay)$|\.dq$`)
	weakDelayQueue  = regexp.MustCompile(`(?i)^(.+)[-._](wait|delay|delayed)$`)
	frameworkSuffix = regexp.MustCompile(`(?i)^(.+?)(_error|_skipped|\.xq|[-._]poison|[-._]parkinglot|(?:[-._]error|(?-i:Error))[-._]?queue)$`)
	sharedQueue     = regexp.MustCompile(`(?i)^(error|failed|error[-._]?queue)$`)
)

// TopicName reads a Kafka topic's name. A weak name counts only when what it names exists.
func TopicName(name string, topicExists, groupExists func(string) bool) Match {
	if kafkaInternal.MatchString(name) {
		return Match{}
	}
	if m := commonName(name, topicExists); m.Kind != Ordinary {
		if before, _, after, _ := cutMarker(name); m.Kind == DeadLetter && m.Source == "" && after == "" {
			m.Source = topicOfPair(strings.TrimRight(before, separators), topicExists, groupExists)
		}
		return m
	}
	if confluentError.MatchString(name) {
		return Match{Kind: DeadLetter, Reason: "named like a Confluent Cloud connector's error topic"}
	}
	if parts := errorPrefix.FindStringSubmatch(name); parts != nil {
		if topic := topicOfPair(parts[1], topicExists, groupExists); topic != "" {
			return Match{Kind: DeadLetter, Source: topic, Reason: "named error.<topic>.<group>, and both exist"}
		}
	}
	if parts := weakSuffix.FindStringSubmatch(name); parts != nil && groupExists("connect-"+parts[1]) {
		return Match{Kind: DeadLetter, Reason: fmt.Sprintf("ends in %q, and is named after a connector", parts[2])}
	}
	return weakName(name, topicExists)
}

// ReaderInName returns the consumer group that a dead-letter topic is named after, or "". A connector counts even if a topic has its name too.
// Any other group does not, since it often has the name of its first topic, and reads others as well.
func ReaderInName(name string, topicExists, groupExists func(string) bool) string {
	never := func(string) bool { return false }
	stem := TopicName(name, func(s string) bool { return groupExists(s) || groupExists("connect-"+s) }, never).Source
	switch {
	case stem != "" && groupExists("connect-"+stem):
		return "connect-" + stem
	case TopicName(name, topicExists, groupExists).Source == "":
		return stem
	default:
		return ""
	}
}

// QueueName reads a RabbitMQ queue's name. exists answers for the same virtual host.
func QueueName(name string, exists func(queue string) bool) Match {
	if strings.HasPrefix(name, "amq.gen-") {
		return Match{}
	}
	if m := commonName(name, exists); m.Kind != Ordinary {
		return m
	}
	if parts := weakDelayQueue.FindStringSubmatch(name); delayQueue.MatchString(name) || parts != nil && exists(parts[1]) {
		return Match{Kind: Retry, Reason: "named like a delay queue"}
	}
	if sharedQueue.MatchString(name) {
		return Match{Kind: DeadLetter, Reason: "named like a framework's shared error queue"}
	}
	if parts := frameworkSuffix.FindStringSubmatch(name); parts != nil {
		return Match{Kind: DeadLetter, Source: existing(parts[1], exists), Reason: fmt.Sprintf("ends in %q", parts[2])}
	}
	if parts := errorPrefix.FindStringSubmatch(name); parts != nil && exists(parts[1]) {
		return Match{Kind: DeadLetter, Source: parts[1], Reason: "named error.<queue>, and that queue exists"}
	}
	return weakName(name, exists)
}

// commonName applies the strong rules that both brokers share.
func commonName(name string, exists func(string) bool) Match {
	before, marker, after, marked := cutMarker(name)
	// A marker outranks the word "retry", but not a numbered step: orders-dlt-retry-0 is a retry topic.
	if numberedRetry.MatchString(name) || !marked && plainRetry.MatchString(name) {
		return Match{Kind: Retry, Reason: "named like a retry or delay step"}
	}
	if !marked {
		return unbrokenName(name, exists)
	}
	source := strings.Trim(strings.TrimRight(before, separators)+after, separators)
	if plainRetry.MatchString(source) || numberedRetry.MatchString(source) {
		source = "" // only the last stop, not the origin
	}
	return Match{Kind: DeadLetter, Source: existing(source, exists), Reason: fmt.Sprintf("has %q in its name", marker)}
}

// unbrokenName finds a marker that no word boundary sets off, as in ORDERSDLQ. Three letters may be chance, so they need their source.
func unbrokenName(name string, exists func(string) bool) Match {
	parts := unbrokenMarker.FindStringSubmatch(name)
	if parts == nil {
		return Match{}
	}
	source := existing(parts[1], exists)
	if source == "" && len(parts[2]) == len("dlq") {
		return Match{}
	}
	return Match{Kind: DeadLetter, Source: source, Reason: fmt.Sprintf("ends in %q", parts[2])}
}

func weakName(name string, exists func(string) bool) Match {
	parts := weakSuffix.FindStringSubmatch(name)
	if parts == nil || !exists(parts[1]) && !exists(parts[1]+"-retry") {
		return Match{}
	}
	return Match{Kind: DeadLetter, Source: existing(parts[1], exists), Reason: fmt.Sprintf("ends in %q, and what it is named after exists", parts[2])}
}

// topicOfPair splits "<topic>.<group>". Both may hold dots, so it tries each split, longest topic first.
func topicOfPair(pair string, topicExists, groupExists func(string) bool) string {
	for i := len(pair) - 1; i > 0; i-- {
		if pair[i] == '.' && topicExists(pair[:i]) && groupExists(pair[i+1:]) {
			return pair[:i]
		}
	}
	return ""
}

func existing(name string, exists func(string) bool) string {
	if name != "" && exists(name) {
		return name
	}
	return ""
}

// IsInternalTopic reports whether Kafka or Kafka Streams keeps the topic for itself.
func IsInternalTopic(name string) bool { return kafkaInternal.MatchString(name) }
