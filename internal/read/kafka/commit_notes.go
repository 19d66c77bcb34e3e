package kafka

import (
	"context"
	"regexp"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// memberID matches the metadata of franz-go's commits, which only says who made them.
var memberID = regexp.MustCompile(`-[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$|^[A-Za-z0-9_-]{21}[AQgw]$`)

// CommitNotes reads what a poll leaves out about one group. It returns what it has, even with an error.
func (r *Reader) CommitNotes(ctx context.Context, group string) (snapshot.CommitNotes, error) {
	notes := snapshot.CommitNotes{MetadataBytes: map[string]map[int32]int{}}
	err := r.admin(ctx, func(ctx context.Context, admin *kadm.Client) error {
		// The first member to join gives a classic group its protocol type, which stays after the last has left.
		described, _ := admin.DescribeGroups(ctx, group) // groups of other types are not found, and all have had members
		classic := described[group]
		notes.NeverHasMembers = classic.Err == nil && classic.State == snapshot.EmptyState && classic.ProtocolType == ""

		commits, err := admin.FetchOffsets(ctx, group)
		commits.Each(func(commit kadm.OffsetResponse) {
			if memberID.MatchString(commit.Metadata) {
				return
			}
			if notes.MetadataBytes[commit.Topic] == nil {
				notes.MetadataBytes[commit.Topic] = map[int32]int{}
			}
			notes.MetadataBytes[commit.Topic][commit.Partition] = len(commit.Metadata)
		})
		return err
	})
	return notes, err
}
