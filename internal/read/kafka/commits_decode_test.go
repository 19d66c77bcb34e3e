package kafka

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func drawCommits(t *rapid.T) *kmsg.OffsetFetchResponse {
	tags := func() (tags kmsg.Tags) {
		if rapid.Bool().Draw(t, "has a tag") {
			tags.Set(7, []byte("of a later broker"))
		}
		return tags
	}
	few := rapid.IntRange(0, 3)
	resp := &kmsg.OffsetFetchResponse{Version: rapid.Int16Range(firstBatchedOffsetFetch, 9).Draw(t, "version"), ThrottleMillis: 250}
	for range few.Draw(t, "groups") {
		name := rapid.SampledFrom([]string{"", snapshot.ReplayGroupPrefix}).Draw(t, "prefix") + rapid.String().Draw(t, "group")
		g := kmsg.OffsetFetchResponseGroup{Group: name, ErrorCode: rapid.Int16().Draw(t, "error"), UnknownTags: tags()}
		for range few.Draw(t, "topics") {
			topic := kmsg.OffsetFetchResponseGroupTopic{Topic: rapid.String().Draw(t, "topic"), UnknownTags: tags()}
			for partition := range int32(few.Draw(t, "partitions")) {
				topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
					Partition: partition, Offset: rapid.Int64().Draw(t, "offset"), LeaderEpoch: 5, ErrorCode: rapid.Int16().Draw(t, "error"),
					Metadata: rapid.Ptr(rapid.StringN(0, 200, -1), true).Draw(t, "metadata"), UnknownTags: tags(),
				})
			}
			g.Topics = append(g.Topics, topic)
		}
		resp.Groups = append(resp.Groups, g)
	}
	return resp
}

func commitsAsText(g kmsg.OffsetFetchResponseGroup) string {
	text := fmt.Sprintf("%q %d", g.Group, g.ErrorCode)
	for _, topic := range g.Topics {
		text += fmt.Sprintf(" %q", topic.Topic)
		for _, p := range topic.Partitions {
			text += fmt.Sprint(" ", p.Partition, p.Offset, p.ErrorCode)
			if isReplayGroup(g.Group) && p.Metadata != nil {
				text += fmt.Sprintf(" %q", *p.Metadata)
			}
		}
	}
	return text
}

func TestCommitsAreReadAsTheLibraryWritesThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := drawCommits(t)
		var want []string
		for _, g := range sent.Groups {
			want = append(want, commitsAsText(g))
		}
		read := func(answer []byte) (got []string, throttle int32, err error) {
			resp := commitsRequest{&kmsg.OffsetFetchRequest{Version: sent.Version}}.ResponseKind().(*commitsResponse)
			if err = resp.ReadFrom(answer); err == nil {
				err = resp.eachGroup(func(g kmsg.OffsetFetchResponseGroup) { got = append(got, commitsAsText(g)) })
			}
			throttle, _ = resp.Throttle()
			return got, throttle, err
		}

		answer := sent.AppendTo(nil)
		if got, throttle, err := read(answer); err != nil || throttle != 250 || !slices.Equal(got, want) {
			t.Fatalf("got %q, a throttle of %d and %v; want %q", got, throttle, err, want)
		}
		got, _, err := read(answer[:rapid.IntRange(0, len(answer)-1).Draw(t, "cut at")])
		if err == nil || !slices.Equal(got, want[:len(got)]) {
			t.Fatalf("an answer that is cut short gave %q and %v; want an error, and only whole groups of %q", got, err, want)
		}
	})
}
