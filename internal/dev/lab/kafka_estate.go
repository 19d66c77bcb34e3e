package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

const (
	topicsPerGroup     = 2
	partitionsPerTopic = 10
	estateRecords      = 100
	// PartitionsPerGroup is how many partitions each group of an Estate reads.
	PartitionsPerGroup = topicsPerGroup * partitionsPerTopic
	// estateSession outlasts any run, so that members need no heartbeats.
	estateSession = time.Hour
)

// Estate is many groups, "group-0" and on, each with commits in two of the topics "topic-0" and on.
type Estate struct {
	Groups int
	Topics int
	Lag    int64 // in each partition, up to 100
	// Live gives each group a member that holds all its partitions.
	Live bool
	// PoisonOneIn, if it is above 0, puts a bad record in one partition in so many, where the groups stand at the first Lag.
	PoisonOneIn int

	written  int64 // by AdvanceEstate, to each partition
	members  []estateMember
	topicIDs map[string]kadm.TopicID
}

type estateMember struct {
	id         string
	generation int32
}

func (e *Estate) topicsOf(group int) []string {
	names := make([]string, topicsPerGroup)
	for i := range names {
		names[i] = fmt.Sprint("topic-", (group*topicsPerGroup+i)%e.Topics)
	}
	return names
}

// StageEstate creates the estate's topics, records and groups.
func (k *Stage) StageEstate(e *Estate) error {
	names := make([]string, e.Topics)
	for i := range names {
		names[i] = fmt.Sprint("topic-", i)
	}
	e.topicIDs = map[string]kadm.TopicID{}
	// A real broker takes a while over each partition, and limits the size of one request.
	for some := range slices.Chunk(names, 50) {
		if err := k.stageTopics(e, some); err != nil {
			return err
		}
	}
	e.members = make([]estateMember, e.Groups)
	if e.Live {
		if err := k.eachGroup(e, e.join); err != nil {
			return err
		}
	}
	return k.CommitEstate(e)
}

func (k *Stage) stageTopics(e *Estate, names []string) error {
	err := k.Admin(func(ctx context.Context, admin *kadm.Client) error {
		created, err := admin.CreateTopics(ctx, partitionsPerTopic, -1, nil, names...)
		for name, topic := range created {
			e.topicIDs[name] = topic.ID
		}
		return cmp.Or(err, created.Error())
	})
	if err == nil {
		err = k.awaitLeaders(partitionsPerTopic, names...)
	}
	if err != nil {
		return err
	}
	good, poisoned := Integers(estateRecords), Integers(estateRecords)
	poisoned[min(estateRecords-e.Lag, estateRecords-1)] = BadRecord
	return k.produceEverywhere(names, func(nth int) [][]byte {
		// The bad partition has another place in each run, so that no order of search favours it.
		if n := e.PoisonOneIn; n > 0 && nth%n == nth/n%n {
			return poisoned
		}
		return good
	})
}

func (k *Stage) produceEverywhere(topics []string, valuesOf func(nthPartition int) [][]byte) error {
	var all []*kgo.Record
	for i, topic := range topics {
		for partition := range int32(partitionsPerTopic) {
			all = append(all, records(topic, partition, valuesOf(i*partitionsPerTopic+int(partition)))...)
		}
	}
	return k.ProduceRecords(all...)
}

// AdvanceEstate writes some more records to each partition, and makes every group commit as many more.
func (k *Stage) AdvanceEstate(e *Estate, records int) error {
	if err := k.produceEverywhere(slices.Collect(maps.Keys(e.topicIDs)), func(int) [][]byte { return Integers(records) }); err != nil {
		return err
	}
	e.written += int64(records)
	return k.CommitEstate(e)
}

// CommitEstate makes every group of a staged estate commit, so that its lag is e.Lag.
func (k *Stage) CommitEstate(e *Estate) error {
	return k.eachGroup(e, func(ctx context.Context, client *kgo.Client, group int) error {
		req := kmsg.NewPtrOffsetCommitRequest()
		if req.Group = fmt.Sprint("group-", group); e.Live {
			req.MemberID, req.Generation = e.members[group].id, e.members[group].generation
		}
		for _, name := range e.topicsOf(group) {
			topic := kmsg.OffsetCommitRequestTopic{Topic: name, TopicID: e.topicIDs[name]}
			for partition := range int32(partitionsPerTopic) {
				topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: partition, Offset: estateRecords + e.written - e.Lag, LeaderEpoch: -1})
			}
			req.Topics = append(req.Topics, topic)
		}
		resp, err := req.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	})
}

func (k *Stage) eachGroup(e *Estate, step func(context.Context, *kgo.Client, int) error) error {
	client, err := k.client()
	if err != nil {
		return err
	}
	groups, ctx := errgroup.WithContext(context.Background())
	groups.SetLimit(32)
	for group := range e.Groups {
		groups.Go(func() error { return step(ctx, client, group) })
	}
	return groups.Wait()
}

// join speaks the group protocol by hand: thousands of real clients would cost more than what is measured.
func (e *Estate) join(ctx context.Context, client *kgo.Client, group int) error {
	subscription := kmsg.ConsumerMemberMetadata{Topics: e.topicsOf(group)}
	join := kmsg.NewPtrJoinGroupRequest()
	join.Group, join.ProtocolType = fmt.Sprint("group-", group), "consumer"
	join.SessionTimeoutMillis, join.RebalanceTimeoutMillis = int32(estateSession.Milliseconds()), int32(kafkaPatience.Milliseconds())
	join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}}
	joined, err := join.RequestWith(ctx, client)
	if err == nil && joined.ErrorCode == kerr.MemberIDRequired.Code {
		join.MemberID = joined.MemberID
		joined, err = join.RequestWith(ctx, client)
	}
	if err != nil {
		return err
	}
	e.members[group] = estateMember{joined.MemberID, joined.Generation}

	var assignment kmsg.ConsumerMemberAssignment
	for _, name := range subscription.Topics {
		topic := kmsg.ConsumerMemberAssignmentTopic{Topic: name}
		for partition := range int32(partitionsPerTopic) {
			topic.Partitions = append(topic.Partitions, partition)
		}
		assignment.Topics = append(assignment.Topics, topic)
	}
	sync := kmsg.NewPtrSyncGroupRequest()
	sync.Group, sync.Generation, sync.MemberID = join.Group, joined.Generation, joined.MemberID
	sync.ProtocolType, sync.Protocol = &join.ProtocolType, joined.Protocol
	sync.GroupAssignment = []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: assignment.AppendTo(nil)}}
	synced, err := sync.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return errors.Join(kerr.ErrorForCode(joined.ErrorCode), kerr.ErrorForCode(synced.ErrorCode))
}
