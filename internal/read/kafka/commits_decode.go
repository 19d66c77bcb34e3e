package kafka

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The commits are most of what a poll reads, and the library's structs for them would be most of what it allocates.
// So a batched answer stays as its bytes, and is read one group at a time into one struct.

type commitsRequest struct{ *kmsg.OffsetFetchRequest }

func (r commitsRequest) ResponseKind() kmsg.Response {
	return &commitsResponse{OffsetFetchResponse: kmsg.OffsetFetchResponse{Version: r.Version}}
}

func (r commitsRequest) requestWith(ctx context.Context, b kmsg.Requestor) (*commitsResponse, error) {
	resp, err := b.Request(ctx, r)
	commits, _ := resp.(*commitsResponse)
	return commits, err
}

// commitsResponse has the library's fields filled in only before firstBatchedOffsetFetch.
type commitsResponse struct {
	kmsg.OffsetFetchResponse
	groups []byte
}

func (r *commitsResponse) ReadFrom(answer []byte) error {
	if r.Version < firstBatchedOffsetFetch {
		return r.OffsetFetchResponse.ReadFrom(answer)
	}
	in := kbin.Reader{Src: answer}
	r.ThrottleMillis, r.groups = in.Int32(), in.Src
	return in.Complete()
}

// eachGroup reads versions 8 and 9. A group is valid until the next, and only one of replay's own has its commits' metadata.
func (r *commitsResponse) eachGroup(take func(kmsg.OffsetFetchResponseGroup)) error {
	in := kbin.Reader{Src: r.groups}
	var g kmsg.OffsetFetchResponseGroup
	for groups := in.CompactArrayLen(); groups > 0 && in.Ok(); groups-- {
		g.Group, g.Topics = in.UnsafeCompactString(), g.Topics[:0]
		for topics := in.CompactArrayLen(); topics > 0 && in.Ok(); topics-- {
			g.Topics = slices.Grow(g.Topics, 1)[:len(g.Topics)+1]
			readTopicCommits(&in, &g.Topics[len(g.Topics)-1], isReplayGroup(g.Group))
		}
		g.ErrorCode = in.Int16()
		if kmsg.SkipTags(&in); in.Ok() {
			take(g)
		}
	}
	kmsg.SkipTags(&in)
	return in.Complete()
}

func readTopicCommits(in *kbin.Reader, into *kmsg.OffsetFetchResponseGroupTopic, withMetadata bool) {
	into.Topic, into.Partitions = in.UnsafeCompactString(), into.Partitions[:0]
	for partitions := in.CompactArrayLen(); partitions > 0 && in.Ok(); partitions-- {
		part := kmsg.OffsetFetchResponseGroupTopicPartition{Partition: in.Int32(), Offset: in.Int64(), LeaderEpoch: in.Int32()}
		if withMetadata {
			part.Metadata = in.CompactNullableString()
		} else {
			in.CompactNullableBytes()
		}
		part.ErrorCode = in.Int16()
		kmsg.SkipTags(in)
		into.Partitions = append(into.Partitions, part)
	}
	kmsg.SkipTags(in)
}
