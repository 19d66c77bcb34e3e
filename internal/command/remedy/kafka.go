package remedy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/read/kafka"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	retryAfter     = 500 * time.Millisecond
	requestTimeout = 15 * time.Second
)

// cluster reads Kafka as the exporter does, and writes with a client of its own.
type cluster struct {
	reader *kafka.Reader
	client *kgo.Client
	admin  *kadm.Client
	// snap is the latest look.
	snap snapshot.Kafka
}

// openCluster takes the newest version of OffsetCommit to use.
func openCluster(cfg config.Kafka, commitVersion int16, more ...kgo.Opt) (*cluster, error) {
	options, err := kafka.ClientOptions(cfg)
	if err != nil {
		return nil, err
	}
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), commitVersion)
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 9)    // later versions name topics only by ID
	versions.SetMaxKeyVersion(kmsg.DescribeGroups.Int16(), 5) // later versions tell permissions only for an existing classic group
	client, err := kgo.NewClient(slices.Concat(options, more, []kgo.Opt{
		kgo.SeedBrokers(cfg.Brokers...), kgo.MaxVersions(versions), kgo.MetadataMinAge(retryAfter),
	})...)
	if err != nil {
		return nil, err
	}
	reader, err := kafka.NewReader(cfg)
	if err != nil {
		client.Close()
		return nil, err
	}
	return &cluster{reader: reader, client: client, admin: kadm.NewClient(client)}, nil
}

func (c *cluster) close() {
	c.client.Close()
	c.reader.Close()
}

// look reads the groups and topics, and the offsets of the named topics.
func (c *cluster) look(ctx context.Context, topics ...string) error {
	snap := c.reader.ReadWith(ctx, func(*snapshot.Kafka) []string { return topics })
	if ctx.Err() != nil {
		return errInterrupted
	}
	if !snap.Up {
		return phrase.ProblemsError(snap.Problems...)
	}
	c.snap = snap
	return nil
}

// topic returns a topic of the latest look, or an error that offers the nearest names.
func (c *cluster) topic(name string) (*snapshot.Topic, error) {
	topic := c.snap.Topic(name)
	if topic == nil {
		var names []string
		for _, t := range c.snap.Topics {
			names = append(names, t.Name)
		}
		return nil, fmt.Errorf("%w\nKafka also hides a topic from a user who lacks Describe on it", phrase.NotFound("topic", name, names))
	}
	if len(topic.Logs) == 0 {
		return nil, errors.Join(fmt.Errorf("topic %q could not be read", name), phrase.ProblemsError(c.snap.Problems...))
	}
	return topic, nil
}

// scan visits every record of a range. It waits for a broker that restarts, and follows a new leader.
func (c *cluster) scan(ctx context.Context, f snapshot.Fetch, visit func(snapshot.Scanned) error) error {
	lastProgress := time.Now()
	for {
		var failure error
		end := c.reader.Scan(ctx, f, func(record snapshot.Scanned) bool {
			failure = visit(record)
			return failure == nil
		})
		if end.Next > f.From {
			f.From, lastProgress = end.Next, time.Now()
		}
		switch problem := end.Problem; {
		case failure != nil || problem == nil:
			return failure
		case ctx.Err() != nil:
			return errInterrupted
		case problem.Kind == snapshot.Permission || time.Since(lastProgress) > patience:
			problem.Optional = false
			return errors.New(phrase.Describe(*problem))
		}
		if err := pause(ctx, retryAfter); err != nil {
			return err
		}
		if c.look(ctx, f.Topic) != nil {
			continue
		}
		if topic := c.snap.Topic(f.Topic); topic != nil && int(f.Partition) < len(topic.Logs) {
			f.From = max(f.From, topic.Logs[f.Partition].Start) // retention may have overtaken the scan
		}
	}
}

// persist repeats a request until a broker gives a final answer, or patience runs out.
func persist(ctx context.Context, request func(context.Context) error) error {
	for start := time.Now(); ; {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		err := request(attempt)
		cancel()
		if err == nil || isFinal(err) || time.Since(start) > patience {
			return err
		}
		if err := pause(ctx, retryAfter); err != nil {
			return err
		}
	}
}

// isFinal reports whether a broker has answered with an error that another try would not change.
func isFinal(err error) bool {
	answer, answered := errors.AsType[*kerr.Error](err)
	return answered && !answer.Retriable
}

// commit is a group's committed offset in one partition.
type commit struct {
	offset   int64 // noCommit if there is none
	metadata string
}

const noCommit = -1

// partition names one partition.
type partition struct {
	topic string
	index int32
}

func (c *cluster) readCommit(ctx context.Context, group string, p partition) (commit, error) {
	req := kmsg.NewPtrOffsetFetchRequest()
	req.Group, req.Topics = group, []kmsg.OffsetFetchRequestTopic{{Topic: p.topic, Partitions: []int32{p.index}}}
	found := commit{offset: noCommit}
	err := persist(ctx, func(ctx context.Context) error {
		resp, err := req.RequestWith(ctx, c.client)
		switch {
		case err != nil:
			return err
		case resp.ErrorCode == kerr.GroupIDNotFound.Code:
			return nil
		case resp.ErrorCode != 0:
			return kerr.ErrorForCode(resp.ErrorCode)
		case len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1:
			return errNoAnswer
		}
		answer := resp.Topics[0].Partitions[0]
		found.offset = answer.Offset
		if answer.Metadata != nil {
			found.metadata = *answer.Metadata
		}
		return kerr.ErrorForCode(answer.ErrorCode)
	})
	return found, namePermission(err, "Describe", group, p.topic)
}

var errNoAnswer = errors.New("the broker's answer leaves out the partition")

// writeCommit makes one attempt to set a commit from outside the group, which a broker allows only while the group has no members.
// A retention of -1 is the broker's own; only versions 2 to 4 of the request carry another.
func (c *cluster) writeCommit(ctx context.Context, group string, p partition, to commit, retentionMillis int64) error {
	entry := kmsg.NewOffsetCommitRequestTopicPartition()
	entry.Partition, entry.Offset, entry.Metadata = p.index, to.offset, &to.metadata
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.RetentionTimeMillis = group, retentionMillis
	req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: p.topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{entry}}}
	resp, err := req.RequestWith(ctx, c.client)
	switch {
	case err != nil:
	case len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1:
		err = errNoAnswer
	default:
		err = kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	}
	return namePermission(err, "Read", group, p.topic)
}

// namePermission adds to a broker's refusal the operation that it takes, on the group or the topic.
func namePermission(err error, operation, group, topic string) error {
	switch {
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return fmt.Errorf("this user lacks a permission: grant %s on group %q (%w)", operation, group, err)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return fmt.Errorf("this user lacks a permission: grant %s on topic %q (%w)", operation, topic, err)
	default:
		return err
	}
}

// mayCommit reports false if the broker says that this user lacks Read on a group, so that a dry run can name that.
// A broker that does not say leaves it to the commit itself.
func (c *cluster) mayCommit(ctx context.Context, group string) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req := kmsg.NewPtrDescribeGroupsRequest()
	req.Groups, req.IncludeAuthorizedOperations = []string{group}, true
	resp, err := req.RequestWith(ctx, c.client)
	if err != nil || len(resp.Groups) != 1 {
		return !errors.Is(err, kerr.GroupAuthorizationFailed)
	}
	answer := resp.Groups[0]
	return answer.ErrorCode != kerr.GroupAuthorizationFailed.Code && mayDo(kadm.OpRead, kadm.DecodeACLOperations(answer.AuthorizedOperations))
}

// mayDo takes an empty list for a broker that does not tell permissions.
func mayDo(operation kadm.ACLOperation, allowed []kadm.ACLOperation) bool {
	return len(allowed) == 0 || slices.Contains(allowed, operation)
}
