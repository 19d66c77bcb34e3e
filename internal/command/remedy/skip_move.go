package remedy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// watchEvery is short enough to catch a crash loop between two restarts.
const watchEvery = 100 * time.Millisecond

var errHasMembers = errors.New("the group has members")

// membersRefusals are a broker's ways to say that a commit from outside met a group with members.
var membersRefusals = []error{kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.RebalanceInProgress, kerr.StaleMemberEpoch}

// move sets the commit as soon as the group has no members.
func (s *skipping) move(ctx context.Context) error {
	defer s.Progress("", 0, 0)
	start := time.Now()
	if s.Wait > 0 && len(s.report.Members) > 0 {
		s.say("Waiting up to %s for the group to be empty. Stop the consumers now.", s.Wait)
	}
	for {
		err := s.tryMove(ctx)
		waited := time.Since(start)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, errHasMembers) && waited >= s.Wait:
			err = s.membersError(ctx)
		case errors.Is(err, errHasMembers):
			s.Progress("Waiting for the group to be empty", int64(waited.Seconds()), int64(s.Wait.Seconds()))
			err = pause(ctx, watchEvery)
		case errors.Is(err, errUnanswered) && waited < s.Wait+patience:
			err = pause(ctx, retryAfter)
		}
		if err != nil && s.mayHaveMoved {
			return fmt.Errorf("%w\nThe commit may have moved, so %s is kept. Run the command again to find out", err, s.Save)
		}
		if err != nil && s.file.Kept() {
			return fmt.Errorf("the commit was not moved: %w\n%s stays, since another run may rely on it. This group still gets its records, so do not replay them", err, s.Save)
		}
		if err != nil {
			return fmt.Errorf("nothing was changed: %w", err)
		}
	}
}

var errUnanswered = errors.New("the broker did not confirm the commit")

// tryMove looks for members first, and at the commit second. Kafka cannot compare and set a commit in one step,
// but in this order even the commit that a consumer makes as it leaves is seen.
func (s *skipping) tryMove(ctx context.Context) error {
	listing, err := s.listing(ctx)
	if err != nil {
		return err
	}
	now, err := s.readCommit(ctx, s.Group, s.place)
	switch {
	case err != nil:
		return err
	case s.mayHaveMoved && now.offset == s.report.NewCommit:
		return nil
	case now.offset != s.found.offset:
		return fmt.Errorf("the commit has changed to %d since skip looked, so the group may no longer be stuck. Run explain again", now.offset)
	// A broker before 2.6 lists no state, and is left to refuse the commit.
	case listing != nil && !slices.Contains([]string{"", snapshot.EmptyState, "Dead"}, listing.GroupState):
		return errHasMembers
	}

	// A file of records that the group will still get would invite a replay of them, so it gets its name only now.
	if !s.file.Kept() {
		if err := s.file.Keep(); err != nil {
			return fmt.Errorf("the records could not be saved: %w", err)
		}
		return s.tryMove(ctx) // a slow disk has given the group time to change
	}
	write, release := uninterrupted(ctx)
	defer release()
	err = s.writeCommit(write, s.Group, s.place, commit{offset: s.report.NewCommit}, -1)
	if isFinal(err) {
		// The client library repeats a request whose answer was lost, so the refusal may be that of a second try.
		after, unknown := s.readCommit(write, s.Group, s.place)
		if unknown == nil && after.offset == s.report.NewCommit {
			err = nil
		}
		s.mayHaveMoved = s.mayHaveMoved || unknown != nil || after.offset > s.report.NewCommit
	}
	switch {
	case slices.ContainsFunc(membersRefusals, func(refusal error) bool { return errors.Is(err, refusal) }):
		return errHasMembers
	case isFinal(err):
		return err
	case err != nil:
		err = fmt.Errorf("%w: %w", errUnanswered, err)
	}
	s.mayHaveMoved = true
	return err
}

// listing asks the group's coordinator for its type and state, with the one request that knows every type of group.
// It returns nil if there is no such group.
func (s *skipping) listing(ctx context.Context) (found *kmsg.ListGroupsResponseGroup, err error) {
	err = persist(ctx, func(ctx context.Context) error {
		coordinator := s.admin.FindGroupCoordinators(ctx, s.Group)[s.Group]
		if coordinator.Err != nil {
			return coordinator.Err
		}
		resp, err := kmsg.NewPtrListGroupsRequest().RequestWith(ctx, s.client.Broker(int(coordinator.NodeID)))
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(resp.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return g.Group == s.Group }); i >= 0 {
			found = &resp.Groups[i]
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	return found, namePermission(err, "Describe", s.Group, s.Topic)
}

func (s *skipping) membersError(ctx context.Context) error {
	if s.look(ctx, s.Topic) == nil {
		s.noteMembers()
	}
	advice := "Stop them, or add --wait=5m to move the commit the moment that they have left"
	if s.Wait > 0 {
		advice = fmt.Sprintf("The wait of %s ran out", s.Wait)
	}
	return fmt.Errorf("the group has %s, and Kafka refuses the move until it has none.\n%s. A member that was killed, or a static one, stays until its session times out",
		phrase.Printable(s.members()), advice)
}

// members reads as `2 members: "billing-1" on /10.0.0.7, "billing-2" on /10.0.0.8`.
func (s *skipping) members() string {
	const shown = 20
	all := s.report.Members
	if len(all) == 0 {
		return "members that come and go"
	}
	var names []string
	for _, m := range all[:min(len(all), shown)] {
		names = append(names, fmt.Sprintf("%q on %s", m.ClientID, m.Host))
	}
	return phrase.Count(len(all), "member") + ": " + strings.Join(names, ", ")
}
