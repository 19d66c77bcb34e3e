package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// TestKafkaScripts runs check and explain. Each script has a cluster of its own, at $BROKER, which is also its default source.
func TestKafkaScripts(t *testing.T) {
	t.Parallel()
	lab.Need(t, "bash")
	testscript.Run(t, testscript.Params{
		Dir: "testdata/kafka", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			kafka, err := lab.StartKafka()
			if err != nil {
				return err
			}
			env.Defer(kafka.Close)
			env.Values["kafka"] = kafka
			env.Setenv("BROKER", kafka.Addr())
			env.Setenv("POISONWATCH_KAFKA_BROKER", kafka.Addr())
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"stage": stageStep, "exits": exitsWith, "registry": serveRegistry},
	})
}

// exitsWith is `exits CODE PROGRAM ARG...`.
func exitsWith(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// serveRegistry is `registry AUTHORIZATION FILE...`. It serves the files as versions and IDs 1, 2... at $REGISTRY.
func serveRegistry(ts *testscript.TestScript, _ bool, args []string) {
	registry := srfake.New(srfake.WithAuth(args[0]))
	ts.Defer(registry.Close)
	for i, file := range args[1:] {
		registry.SeedSchema("orders-value", i+1, i+1, sr.Schema{Schema: ts.ReadFile(file)})
	}
	ts.Setenv("REGISTRY", registry.URL())
}

// stallEverywhere puts five numbers in each partition, and the group's commit after the third.
func stallEverywhere(k *lab.Kafka, group, topic string, partitions int32) error {
	var records []*kgo.Record
	var commits kadm.Offsets
	for partition := range partitions {
		for _, value := range lab.Integers(5) {
			records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: value})
		}
		commits.AddOffset(topic, partition, 3, -1)
	}
	return errors.Join(k.ProduceRecords(records...), k.Admin(func(ctx context.Context, admin *kadm.Client) error {
		return admin.CommitAllOffsets(ctx, group, commits)
	}))
}

// stageStep is `stage STEP ARG...`. Its arguments may hold Go's escapes, such as \x1b.
func stageStep(ts *testscript.TestScript, _ bool, words []string) {
	k, args := ts.Value("kafka").(*lab.Kafka), make([]string, len(words)-1)
	var err error
	for i, word := range words[1:] {
		args[i], err = strconv.Unquote(`"` + strings.ReplaceAll(word, `"`, `\"`) + `"`)
		ts.Check(err)
	}
	number := func(i int) int32 {
		n, err := strconv.ParseInt(args[i], 10, 32)
		ts.Check(err)
		return int32(n)
	}
	switch words[0] {
	case "poison": // GROUP TOPIC
		_, err = k.StagePoison(args[0], args[1])
	case "healthy": // GROUP TOPIC
		_, err = k.StageHealthy(args[0], args[1])
	case "consumer": // GROUP TOPIC
		_, err = k.Consume(args[0], args[1])
		err = errors.Join(err, k.AwaitOwner(args[0]))
	case "topic": // TOPIC PARTITIONS
		err = k.CreateTopic(args[0], number(1), map[string]string{"cleanup.policy": "compact,delete"})
	case "integers": // TOPIC PARTITION COUNT
		err = k.Produce(args[0], number(1), lab.Integers(int(number(2)))...)
	case "records": // TOPIC PARTITION COUNT VALUE
		err = k.Produce(args[0], number(1), slices.Repeat([][]byte{[]byte(args[3])}, int(number(2)))...)
	case "letters": // TOPIC EXCEPTION COUNT
		err = k.DeadLetters(args[0], "orders", args[1], int(number(2)))
	case "record": // TOPIC PARTITION KEY VALUE [HEADER VALUE]
		record := &kgo.Record{Topic: args[0], Partition: number(1), Key: []byte(args[2]), Value: []byte(args[3])}
		if len(args) > 4 {
			record.Headers = []kgo.RecordHeader{{Key: args[4], Value: []byte(args[5])}}
		}
		err = k.ProduceRecords(record)
	case "aborted", "committed", "open": // TOPIC COUNT
		end, failure := k.Transact(args[0], 0, lab.Integers(int(number(1)))...)
		if err = failure; err == nil && words[0] != "open" {
			err = end(words[0] == "committed")
		}
	case "commit": // GROUP TOPIC PARTITION OFFSET
		err = k.Commit(args[0], args[1], number(2), int64(number(3)))
	case "stalled": // GROUP TOPIC PARTITIONS
		err = stallEverywhere(k, args[0], args[1], number(2))
	case "await": // GROUP TOPIC OFFSET
		err = k.AwaitCommit(args[0], args[1], 0, int64(number(2)))
	case "trim": // TOPIC OFFSET
		err = k.DeleteRecords(args[0], 0, int64(number(1)))
	case "status": // KEY STATE TRACE
		err = k.ProduceRecords(lab.ConnectStatus("etl-status", args[0], args[1], args[2]))
	case "compact":
		k.Compact()
	case "no-read": // TOPIC
		k.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: args[0], Err: kerr.TopicAuthorizationFailed, Count: -1})
	case "no-describe": // GROUP
		k.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Group: args[0], Err: kerr.GroupAuthorizationFailed, Count: -1})
	case "no-leader": // TOPIC PARTITION
		k.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Topic: args[0], Partitions: []int32{number(1)}, Err: kerr.LeaderNotAvailable, Count: -1})
	case "hang":
		k.Hang(0)
	case "down":
		k.Down(0)
	default:
		err = os.ErrInvalid
	}
	ts.Check(err)
}
