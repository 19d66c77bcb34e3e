package framework

import (
	"slices"
	"strconv"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// A record keeps its headers when it is passed on, so a dead letter can tell of several failures: the hops through one
// consumer's retry topics, which form a chain, and older ones from upstream, or whatever its publisher chose to write.
// Only the newest chain put the record where it is.

// hop is one set of headers.
type hop struct {
	Origin
	by *headerSet
	// at is the index of the header that names the topic.
	at int
}

// OriginOf returns the first place of a dead letter's newest chain of failures, which is its source.
func OriginOf(headers []snapshot.Header) Origin {
	if chain := newestChain(headers); len(chain) > 0 {
		return chain[0].Origin
	}
	return Origin{}
}

// HopsOf returns each place of the newest chain, oldest first.
func HopsOf(headers []snapshot.Header) []Origin {
	var places []Origin
	for _, h := range newestChain(headers) {
		places = append(places, h.Origin)
	}
	return places
}

// newestChain is empty if no header names a topic, or if the order of two frameworks' headers does not tell which wrote last.
func newestChain(headers []snapshot.Header) []hop {
	var newest, prepended []hop
	for i := range frameworks {
		switch hops := frameworks[i].hops(headers); {
		case len(hops) == 0:
		case frameworks[i].newestFirst:
			if slices.Reverse(hops); prepended == nil || last(hops).at < last(prepended).at {
				prepended = hops
			}
		case newest == nil || last(hops).at > last(newest).at:
			newest = hops
		}
	}
	newest, prepended = lastChain(newest), lastChain(prepended)
	switch {
	case prepended == nil:
		return newest
	case newest == nil || newest[0].Topic == prepended[0].Topic:
		return prepended
	default:
		return nil
	}
}

func last(hops []hop) hop { return hops[len(hops)-1] }

// lastChain takes one framework's hops, oldest first.
func lastChain(hops []hop) []hop {
	start := 0
	for i := 1; i < len(hops); i++ {
		if !isStepAfter(hops[start].Topic, hops[i].Topic) {
			start = i
		}
	}
	return hops[start:]
}

// isStepAfter reports whether a record gets into a topic by failing in source.
func isStepAfter(source, topic string) bool {
	never := func(string) bool { return false }
	kind := TopicName(topic, never, never).Kind
	return kind == Retry || kind == DeadLetter && strings.HasPrefix(topic, source)
}

// hops returns the framework's sets in the order of the headers. A set reaches from its topic to the next,
// so one that lacks a header takes none from its neighbour.
func (f *headerSet) hops(headers []snapshot.Header) []hop {
	var hops []hop
	var partition, offset, group []byte
	failed := !f.needsFailure
	endSet := func() {
		h := &hops[len(hops)-1]
		if len(group) > 0 {
			h.Group = f.groupPrefix + string(group)
		}
		index, partitionOK := f.number(partition, 32)
		if n, offsetOK := f.number(offset, 64); partitionOK && offsetOK {
			h.Partition, h.Offset, h.HasOffset = int32(index), n, true
		}
		partition, offset, group = nil, nil, nil
	}
	for i, h := range headers {
		switch {
		case strings.EqualFold(h.Name, f.topic):
			if len(hops) > 0 {
				endSet()
			}
			topic := strings.TrimPrefix(string(h.Value), "kafka://topic/") // Wolverine writes a URI
			hops = append(hops, hop{Origin: Origin{Topic: topic}, by: f, at: i})
		case strings.EqualFold(h.Name, f.partition):
			partition = h.Value
		case strings.EqualFold(h.Name, f.offset):
			offset = h.Value
		case f.group != "" && strings.EqualFold(h.Name, f.group):
			group = h.Value
		case !failed:
			failed = strings.EqualFold(h.Name, f.failure)
		}
	}
	if len(hops) == 0 || !failed {
		return nil
	}
	endSet()
	return hops
}

// WithoutEarlierFailures leaves out what other frameworks than the last have noted, such as the class of their exception.
func WithoutEarlierFailures(headers []snapshot.Header) []snapshot.Header {
	chain := newestChain(headers)
	if len(chain) == 0 {
		return headers
	}
	return slices.DeleteFunc(slices.Clone(headers), func(h snapshot.Header) bool {
		name := strings.ToLower(h.Name)
		return !strings.HasPrefix(name, chain[0].by.failure) && isFailureMark(name)
	})
}

// Lack is what a dead letter does not hold of the record that failed.
type Lack int

// What a dead letter may lack.
const (
	LacksNothing Lack = iota
	LacksHeaders
	LacksKey
	LacksAll // it only points to the record
)

// Restore returns the record that failed, as far as its dead letter holds it.
func Restore(letter snapshot.Record) (snapshot.Record, Lack) {
	record := letter
	record.Headers = WithoutFailure(letter.Headers)
	chain := newestChain(letter.Headers)
	if len(chain) == 0 {
		return record, LacksNothing
	}
	by := chain[0].by
	hasKey := slices.ContainsFunc(letter.Headers, func(h snapshot.Header) bool { return by.key != "" && strings.EqualFold(h.Name, by.key) })
	switch keyIsPartition := chain[0].HasOffset && string(letter.Key) == strconv.Itoa(int(chain[0].Partition)); {
	case by.lacks == LacksHeaders && letter.Key == nil && letter.Value == nil:
		return record, LacksAll
	case by.lacks == LacksKey && !keyIsPartition:
		return record, LacksNothing // the application has put the key back
	case keyIsPartition && hasKey:
		if record.Key = lastValue(letter.Headers, by.key); len(record.Key) == 0 {
			record.Key = nil // Karafka writes no key as an empty text
		}
		return record, LacksNothing
	default:
		return record, by.lacks
	}
}
