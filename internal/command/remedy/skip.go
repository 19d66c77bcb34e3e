package remedy

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/command/savefile"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Skip says which record a group is to get past.
type Skip struct {
	Options
	Group, Topic string
	Partition    int32
	Offset       int64
	// Save is the file for the records that the group will not get.
	Save string
	// Wait is how long to wait for the group to have no members.
	Wait time.Duration
}

// SkipReport is what a skip did, or in a dry run would do.
type SkipReport struct {
	// Executed is true once the commit has moved.
	Executed  bool   `json:"executed"`
	Group     string `json:"consumergroup"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	// Commit is the commit that was found. It is nil if the group had none.
	Commit    *int64 `json:"commit"`
	NewCommit int64  `json:"new_commit"`

	File  string `json:"file"`
	Saved int64  `json:"saved"`
	// Good counts the saved records before the skipped one that show nothing wrong. Odd lists the offsets of the others.
	Good int64   `json:"good"`
	Odd  []int64 `json:"odd_offsets"`
	// Unsaved counts the offsets in batches that cannot be read.
	Unsaved int64 `json:"unsaved"`
	// Aborted counts the records of aborted transactions, which are passed and not saved.
	Aborted int64 `json:"aborted"`

	Members []Member `json:"members"`
	Notices
	// Replay is the command that brings the other saved records back.
	Replay string `json:"replay_command,omitempty"`
}

// Member is a consumer that keeps the commit from being moved.
type Member struct {
	ID       string `json:"member_id"`
	ClientID string `json:"client_id"`
	Host     string `json:"host"`
}

// skipping is one run of a Skip.
type skipping struct {
	Skip
	*cluster
	report *SkipReport
	place  partition
	log    snapshot.Log
	found  commit
	file   *savefile.Writer
	sorter *savefile.Sorter
	// savedTarget is false if the record at Offset lies in a batch that cannot be read.
	savedTarget bool
	// mayHaveMoved is set once a commit was sent and not clearly refused.
	mayHaveMoved bool
}

// newestCommitVersion is the last version of OffsetCommit that names topics by name.
const newestCommitVersion = 9

// Run saves the records from the group's commit up to Offset, and then moves that one commit past them.
// The report is nil if the run failed before there was a plan.
func (s Skip) Run(ctx context.Context, cfg config.Kafka) (_ *SkipReport, err error) {
	run := &skipping{Skip: s, place: partition{s.Topic, s.Partition}, report: &SkipReport{
		Group: s.Group, Topic: s.Topic, Partition: s.Partition, Offset: s.Offset, NewCommit: s.Offset + 1,
		File: s.Save, Odd: []int64{}, Notices: noNotices(),
	}}
	if run.cluster, err = openCluster(cfg.WithOnlyGroup(s.Group), newestCommitVersion); err != nil {
		return nil, err
	}
	defer run.close()
	if err := run.locate(ctx); err != nil {
		return nil, err
	}

	open := savefile.Rehearse
	if s.Execute {
		open = savefile.CreateOrResume
	}
	if run.file, err = open(s.Save); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, run.file.Close()) }()
	if err := run.save(ctx); err != nil {
		return nil, err
	}
	run.describe(cfg.Flags)
	if ok, err := run.report.proceed(s.Options); !ok {
		return run.report, err
	}
	if err := run.move(ctx); err != nil {
		return run.report, err
	}
	run.report.Executed = true
	run.sayWhatNext()
	return run.report, nil
}

// locate reads where the group stands, and refuses an offset that it could not be moved past.
func (s *skipping) locate(ctx context.Context) error {
	if err := s.look(ctx, s.Topic); err != nil {
		return err
	}
	topic, err := s.topic(s.Topic)
	if err != nil {
		return err
	}
	if int(s.Partition) >= len(topic.Logs) {
		return fmt.Errorf("topic %q has no partition %d: it has %s", s.Topic, s.Partition, phrase.Count(len(topic.Logs), "partition"))
	}
	if s.log = topic.Logs[s.Partition]; !s.log.Read {
		return errors.Join(fmt.Errorf("the offsets of partition %d could not be read", s.Partition), phrase.ProblemsError(s.snap.Problems...))
	}
	if s.found, err = s.readCommit(ctx, s.Group, s.place); err != nil {
		return err
	}
	if s.found.offset != noCommit {
		s.report.Commit = &s.found.offset
	}
	if err := s.checkOffset(); err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	return s.checkGroup(ctx)
}

func (s *skipping) checkOffset() error {
	switch {
	case s.Offset < s.found.offset:
		return fmt.Errorf("offset %d lies before the group's commit, which is %d. A consumer that starts now does not get that record", s.Offset, s.found.offset)
	case s.Offset < s.log.Start:
		return fmt.Errorf("offset %d has been deleted: the log starts at %d", s.Offset, s.log.Start)
	case s.Offset >= s.log.End:
		return fmt.Errorf("there is no offset %d yet: the log ends before %d", s.Offset, s.log.End)
	case s.Offset >= s.log.Stable:
		return fmt.Errorf("an open transaction holds back all records from offset %d, so they cannot be saved until it ends", s.log.Stable)
	default:
		return nil
	}
}

func (s *skipping) checkGroup(ctx context.Context) error {
	listing, err := s.listing(ctx)
	if err != nil {
		return err
	}
	switch {
	case listing == nil && s.found.offset == noCommit:
		s.report.harm("%v. Kafka also forgets a stopped group that has never committed. If the name is right, the commit creates the group.",
			phrase.NotFound("group", s.Group, s.snap.GroupNames))
	case listing == nil:
	case strings.EqualFold(listing.GroupType, "share"):
		return fmt.Errorf("group %q is a share group, which has no commit to move. The broker gives up on a record by itself, at the group's delivery limit", s.Group)
	case listing.ProtocolType == "connect":
		return fmt.Errorf("group %q only coordinates Connect's workers: a sink connector reads as the group connect-NAME", s.Group)
	case listing.ProtocolType == "" && !strings.EqualFold(listing.GroupType, "consumer"):
		s.report.warn("this group never has members: its consumer assigns partitions to itself, so the broker refuses nothing while it runs. " +
			"Stop the consumer first, or it overwrites the new commit. One that restores its own checkpoint, as Flink does, ignores the commit.")
	}
	if s.found.offset == noCommit {
		s.report.warn("the group has never committed in this partition, so all records from the start of the log count as passed.")
	} else if s.found.offset < s.log.Start {
		s.report.warn("retention has already deleted offsets %d to %d, so those cannot be saved.", s.found.offset, s.log.Start-1)
	}
	// The notes leave out the ID of its member, which some clients put in every commit.
	if notes, err := s.reader.CommitNotes(ctx, s.Group); s.found.metadata != "" && (err != nil || notes.MetadataBytes[s.Topic][s.Partition] > 0) {
		s.report.warn("the commit has %d bytes of metadata, which the move erases. If the consumer notes finished records there, "+
			"as Parallel Consumer does, they will be processed again.", len(s.found.metadata))
	}
	if !s.mayCommit(ctx, s.Group) {
		s.report.Missing = append(s.report.Missing, fmt.Sprintf("Read on group %q", s.Group))
	}
	s.noteMembers()
	return nil
}

func (s *skipping) noteMembers() {
	s.report.Members = []Member{}
	for _, group := range s.snap.Groups {
		for _, m := range group.Members {
			s.report.Members = append(s.report.Members, Member{ID: m.ID, ClientID: m.ClientID, Host: m.ClientHost})
		}
	}
}

func (s *skipping) describe(clusterFlags []string) {
	r := s.report
	from := "none"
	if r.Commit != nil {
		from = fmt.Sprint(*r.Commit)
	}
	s.say("Group %q, topic %q, partition %d: the commit moves from %s to %d. No other commit changes.", s.Group, s.Topic, s.Partition, from, r.NewCommit)
	if r.Saved > 0 {
		s.say("The %s that this skips will first be saved to %s.", phrase.Count(r.Saved, "record"), s.Save)
	}
	others := r.Good + int64(len(r.Odd))
	if others > 0 {
		good := fmt.Sprintf("%d look good, and replay --file brings them back", r.Good)
		if r.Good == 1 {
			good = "1 looks good, and replay --file brings it back"
		}
		s.say("Of the %s before offset %d, %s.", phrase.Count(others, "record"), s.Offset, good)
		r.Replay = replayCommand(clusterFlags, "--file="+s.Save)
	} else if s.savedTarget {
		s.say("That is only the record at offset %d: 0 good records are skipped with it.", s.Offset)
	}
	if broken := s.sorter.Broken; len(broken) > 0 {
		r.warn("the skip also passes %s, at %s. The file marks each as broken, and replay --file sends those only with --all.",
			phrase.Count(len(broken), "other bad record"), offsetList(broken))
	}
	if unusual := s.sorter.Unusual; len(unusual) > 0 {
		r.warn("%s among them may be bad too, at %s. Look at them before a replay: to leave one out, change the kind in its line from unusual to broken.",
			phrase.Count(len(unusual), "record"), offsetList(unusual))
	}
	if r.Aborted > 0 {
		s.say("It also passes %s of aborted transactions, which will not be saved.", phrase.Count(r.Aborted, "record"))
	}
	if len(r.Members) > 0 {
		s.say("Kafka refuses the move while the group has members. It has %s.", s.members())
		if s.Wait == 0 && !s.Execute {
			s.say("Stop them first, or add --wait=5m to move the commit the moment that they have left.")
		}
	}
}

func offsetList(offsets []int64) string {
	const shown = 20
	list := strings.ReplaceAll(strings.Trim(fmt.Sprint(offsets[:min(len(offsets), shown)]), "[]"), " ", ", ")
	switch {
	case len(offsets) == 1:
		return "offset " + list
	case len(offsets) > shown:
		return "offsets " + list + " and more"
	default:
		return "offsets " + list
	}
}

func (s *skipping) sayWhatNext() {
	s.say("Done: the commit is now %d, and %s has %s.", s.report.NewCommit, s.Save, phrase.Count(s.report.Saved, "record"))
	s.say("Next, start the consumer.")
	if s.report.Replay != "" {
		s.say("It may have processed the records before offset %d already. If not, this brings them back:", s.Offset)
		s.say("  %s", s.report.Replay)
	}
}
