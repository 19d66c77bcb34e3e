package recovery

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// skip is the command line for a record of partition 0.
func (w kafkaWorld) skip(offset int) string {
	return fmt.Sprintf("skip --group=%s --topic=%s --partition=0 --offset=%d --save=saved.jsonl", w.group, w.topic, offset)
}

func (w kafkaWorld) wantUnchanged(commits map[int32]int64) {
	w.t.Helper()
	equal(w.t, "the commits", w.commits(), commits)
	if _, err := os.Stat(filepath.Join(w.dir, "saved.jsonl")); !errors.Is(err, fs.ErrNotExist) {
		w.t.Fatalf("a skip that changed nothing has left its file: %v", err)
	}
}

// A batch listener stands at the start of its batch, so the skip takes three good orders along, and the replay brings them back.
func springBatchFromPageToDrained(w kafkaWorld) {
	w.produce(w.topic, 0, lab.Orders(1, 50)...)
	w.produce(w.topic, 1, lab.Orders(51, 5)...)
	app := w.run(lab.App{Framework: lab.SpringKafkaBatch}, lab.Behaviour{})
	awaitHandled(w.t, app, ids(1, 55))
	lab.Await(w.t, "both commits", func() bool { return w.commits()[0] == 50 && w.commits()[1] == 5 })
	must(w.t, app.Stop())
	w.produce(w.topic, 0, slices.Concat(lab.Orders(56, 3), [][]byte{lab.TruncatedOrder}, lab.Orders(59, 10))...)
	app = w.run(lab.App{Framework: lab.SpringKafkaBatch}, lab.Behaviour{})
	must(w.t, w.kafka.AwaitOwner(w.group))
	before := w.commits()

	explain := w.check().find(`poisonwatch explain .*--group.*`)
	skip := w.pasted(explain).says(`\AThe likely culprit is at offset 53 .* not valid JSON`, "3 good records").find(`poisonwatch skip .*`)
	w.pasted(skip).says("from 50 to 54", "4 records", "3 look good", `1 member: "consumer-`, "dry run")
	w.fails(w.skip(53), "--execute").says("nothing was changed", `1 member: "consumer-.* on /127.0.0.1`)
	w.wantUnchanged(before)

	must(w.t, app.Stop())
	replay := w.pasted(skip, "--execute").says("the commit is now 54", "start the consumer").find(`poisonwatch replay .*`)
	before[0] = 54
	equal(w.t, "the commits", w.commits(), before)
	app = w.run(lab.App{Framework: lab.SpringKafkaBatch}, lab.Behaviour{})
	w.pasted(replay, "--execute").says("Sent 3 records")
	awaitHandled(w.t, app, ids(56, 13))
	w.awaitCommit(67)
	w.fails(w.skip(53), "--execute").says("lies before the group's commit")
}

func skipCatchesACrashLoop(w kafkaWorld) {
	w.produce(w.topic, 0, slices.Concat([][]byte{lab.TruncatedOrder}, lab.Orders(1, 10))...)
	must(w.t, w.kafka.Commit(w.group, w.topic, 0, 0))
	loop := lab.App{Framework: lab.JavaLoop, Properties: map[string]string{"group.protocol": "consumer"}}
	app := w.run(loop, lab.Behaviour{})
	<-app.Died()
	skip := w.start(w.skip(0), "--wait=2m", "--execute", "--output=json")
	lab.Await(w.t, "a restart to get past the record", func() bool {
		select {
		case <-app.Died():
			time.Sleep(time.Second) // the supervisor's back-off
			app = w.run(loop, lab.Behaviour{})
		default:
		}
		return len(app.Handled()) > 0
	})
	result := skip.exits(0).saysNo("does not stand out").json()
	equal(w.t, "executed, saved and good", []any{result.Executed, result.Saved, result.Good}, []any{true, 1, 0})
	awaitHandled(w.t, app, ids(1, 10))
}

func skipWaitsOrChangesNothing(w kafkaWorld) {
	w.produce(w.topic, 0, slices.Concat(lab.Integers(5), [][]byte{lab.BadRecord}, lab.Integers(2), [][]byte{lab.BadRecord}, lab.Integers(2))...)
	consumer, err := w.kafka.Consume(w.group, w.topic)
	must(w.t, err)
	w.awaitCommit(5)
	w.fails(w.skip(4), "--execute").says("lies before the group's commit, which is 5")
	w.fails(w.skip(11), "--execute").says("no offset 11 yet")
	w.fails(w.skip(5), "--execute", "--wait=1s").says("wait of 1s ran out", "1 member")
	w.fails(w.skip(5), "--execute", "--save=no-folder/saved.jsonl")
	w.succeeds(w.skip(8)).says("Of the 3 records before offset 8, 2 look good", "1 other bad record, at offset 5")
	w.succeeds(w.skip(5)).saysNo("Parallel Consumer|does not stand out") // franz-go puts its member's ID in each commit
	waiting := w.start(w.skip(5), "--execute", "--wait=2m")
	waiting.awaitText("Waiting")
	waiting.interrupt()
	w.wantUnchanged(map[int32]int64{0: 5})

	waiting = w.start(w.skip(5), "--execute", "--wait=2m")
	waiting.awaitText("Waiting")
	consumer.Skip()
	waiting.exits(1).says("the commit has changed")
	w.awaitCommit(8)
	w.wantUnchanged(map[int32]int64{0: 8})

	// The file of a killed run does not stand in the way of the next.
	waiting = w.start(w.skip(8), "--execute", "--wait=2m")
	waiting.awaitText("Waiting")
	waiting.kill()
	waiting = w.start(w.skip(8), "--execute", "--wait=2m")
	waiting.awaitText("Waiting")
	consumer.Stop()
	waiting.exits(0)
	equal(w.t, "the commits", w.commits(), map[int32]int64{0: 9})
	w.fails(w.skip(9), "--execute").says("never overwrites")
	w.succeeds("replay --file=saved.jsonl --execute").says("Sent 0 records")
	w.succeeds("replay --file=saved.jsonl --execute --all").says("Sent 1 record")
	equal(w.t, "the replayed record", w.records(w.topic)[11].Value, lab.BadRecord)
}

// Offsets 0 and 1 are aborted, 2 is a marker, 3 and 4 are committed, and 6 is aborted.
func skipOfTransactions(w kafkaWorld) {
	size := 0
	for _, transaction := range []struct {
		orders [][]byte
		commit bool
	}{{lab.Orders(1, 2), false}, {lab.Orders(3, 2), true}, {[][]byte{lab.TruncatedOrder}, false}} {
		end, err := w.kafka.Transact(w.topic, 0, transaction.orders...)
		must(w.t, err)
		must(w.t, end(transaction.commit))
		size += len(transaction.orders) + 1
		w.awaitSize(w.topic, size) // the broker writes the marker after it has answered
	}
	w.fails(w.skip(6), "--execute").says("needs --force", "not found")
	must(w.t, w.kafka.Admin(func(ctx context.Context, admin *kadm.Client) error {
		return admin.CommitAllOffsets(ctx, w.group, kadm.Offsets{w.topic: {0: {Topic: w.topic, At: 0, LeaderEpoch: -1, Metadata: "done"}}})
	}))
	w.fails(w.skip(2), "--execute").says("offset 2 holds no record")
	w.succeeds(w.skip(6), "--execute").says("2 look good", "2 records of aborted transactions", "read_uncommitted", "never has members", "4 bytes of metadata")
	equal(w.t, "the records to bring back", w.succeeds("replay --file=saved.jsonl --output=json").json().ToSend, 2)
}

// The disk changes a byte of the batch at offsets 3 to 5. The scenario runs alone, after the broker's restart, which would cut the log there.
func skipOfADamagedBatch(w kafkaWorld) {
	for _, orders := range [][][]byte{lab.Orders(1, 3), {[]byte("first"), []byte("damage me"), []byte("third")}, lab.Orders(4, 2)} {
		var batch []*kgo.Record
		for _, order := range orders {
			batch = append(batch, &kgo.Record{Topic: w.topic, Value: order})
		}
		must(w.t, w.kafka.ProduceBatch(batch...))
	}
	segment := w.kafka.FirstSegment(0, w.topic, 0)
	log, err := os.ReadFile(segment)
	must(w.t, err)
	file, err := os.OpenFile(segment, os.O_WRONLY, 0)
	must(w.t, err)
	_, err = file.WriteAt([]byte("D"), int64(bytes.Index(log, []byte("damage me"))))
	must(w.t, errors.Join(err, file.Close()))
	must(w.t, w.kafka.Commit(w.group, w.topic, 0, 1))

	w.succeeds("explain --group="+w.group).says("the batch of offsets 3 to 5 fails its checksum", "2 good records", "holds 3 records, which cannot be saved", "--to-offset 6 ")
	w.succeeds("explain --group="+w.group+" --topic="+w.topic, "--partition=0", "--offset=7").says("offset 7 looks like the others")
	w.succeeds(w.skip(3)).says("from 1 to 6", "Needs --force: 3 records cannot be saved", "offsets 3 to 5", "checksum")
	w.fails(w.skip(3), "--execute").says("needs --force")
	w.wantUnchanged(map[int32]int64{0: 1})
	result := w.succeeds(w.skip(3), "--execute", "--force", "--output=json").json()
	equal(w.t, "saved, good and unsaved", []int{result.Saved, result.Good, result.Unsaved}, []int{2, 2, 3})

	// The file's last record is not the one that was skipped, so it comes back too.
	w.succeeds("replay --file=saved.jsonl --execute").says("Sent 2 records")
	awaitHandled(w.t, w.run(lab.App{Framework: lab.JavaLoop}, lab.Behaviour{}), ids(2, 4))
}
