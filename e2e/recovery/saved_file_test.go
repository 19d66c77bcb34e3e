package recovery

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

func (p *process) saysNo(pattern string) *process {
	p.t.Helper()
	if match := regexp.MustCompile(pattern).FindString(p.text()); match != "" {
		p.t.Fatalf("%s says %q:\n%s", p.cmd.Args[1:], match, p.text())
	}
	return p
}

func (w kafkaWorld) write(name string, lines ...string) {
	w.t.Helper()
	path := filepath.Join(w.dir, name)
	must(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(w.t, os.WriteFile(path, []byte(strings.Join(lines, "")), 0o600))
}

// savedLines fetches a file as from a container.
func (w kafkaWorld) savedLines(name string) []string {
	w.t.Helper()
	return slices.Collect(strings.Lines(w.succeeds("saved --file=" + name).stdout.String()))
}

// stageOrders fills partition 0 with orders whose IDs are their offsets, some of them truncated, and commits at one offset.
func (w kafkaWorld) stageOrders(n int, commit int64, truncated ...int) {
	w.t.Helper()
	orders := lab.Orders(0, n)
	for _, offset := range truncated {
		orders[offset] = lab.TruncatedOrder
	}
	w.produce(w.topic, 0, orders...)
	must(w.t, w.kafka.Commit(w.group, w.topic, 0, commit))
}

// sentBy returns the orders that a step adds to partition 0, the only one in use. A truncated one is a failure.
func (w kafkaWorld) sentBy(step func()) (orders []int) {
	w.t.Helper()
	before := w.size(w.topic)
	step()
	for _, record := range w.records(w.topic)[before:] {
		orders = append(orders, orderID(w.t, record.Value))
	}
	return orders
}

// One group has a member, so its skip waits and then gives up. Meanwhile the other's moves its commit.
func twoSkipsWithOneFile(w kafkaWorld) {
	w.stageOrders(60, 50, 53)
	live := w
	live.group += "-live"
	must(w.t, w.kafka.Commit(live.group, w.topic, 0, 50))
	_, err := w.kafka.Consume(live.group, w.topic) // it takes only numbers, so it stays where it is
	must(w.t, err)
	must(w.t, w.kafka.AwaitOwner(live.group))

	waiting := live.start(live.skip(53), "--execute", "--wait=2m")
	waiting.awaitText("Waiting")
	w.succeeds(w.skip(53), "--execute")
	waiting.interrupt()
	live.fails(live.skip(53), "--execute", "--wait=1s").says("ran out")
	equal(w.t, "the commits", []int64{w.commits()[0], live.commits()[0]}, []int64{54, 50})
	accountFor(w.t, w.sentBy(func() { w.succeeds("replay --file=saved.jsonl --execute") }), ids(50, 3), 0)
}

// Each file has a folder of its own, so that none counts as sent.
func editedFiles(w kafkaWorld) {
	w.stageOrders(60, 50, 53, 57)
	w.succeeds(strings.Replace(w.skip(53), "saved", "first", 1), "--execute")
	w.succeeds(strings.Replace(w.skip(57), "saved", "second", 1), "--execute")
	first, second := w.savedLines("first.jsonl"), w.savedLines("second.jsonl")
	reversed := slices.Clone(first)
	slices.Reverse(reversed)
	mistyped := slices.Concat([]string{strings.Replace(first[0], w.topic, w.topic+"x", 1)}, first[1:])
	withoutKinds := func(lines []string) []string {
		return []string{regexp.MustCompile(`"kind":"\w+",`).ReplaceAllString(strings.Join(lines, ""), "")}
	}
	for i, c := range []struct {
		lines []string
		code  int
		want  []int
	}{
		{first[:3], 0, ids(50, 3)},
		{slices.Concat(first, second), 0, []int{50, 51, 52, 54, 55, 56}},
		{reversed, 0, ids(50, 3)},
		{mistyped, 1, ids(51, 2)},
		{withoutKinds(first), 0, ids(50, 3)},
		{withoutKinds(slices.Concat(first, second)), 0, []int{50, 51, 52, 54, 55, 56}},
		{withoutKinds(mistyped), 1, ids(51, 2)},
	} {
		name := fmt.Sprintf("%d/edited.jsonl", i)
		w.write(name, c.lines...)
		accountFor(w.t, w.sentBy(func() { w.start("replay --execute --file=" + name).exits(c.code) }), c.want, 0)
	}
}

func aSecondBrokenRecord(w kafkaWorld) {
	w.stageOrders(900, 831, 831, 847, 887)
	w.succeeds(strings.Replace(w.skip(831), "saved", "first", 1), "--execute")
	// skip accepts the file that explain has saved, so both give each record the same kind.
	w.succeeds("explain --partition=0 --offset=887 --save=saved.jsonl --group=" + w.group + " --topic=" + w.topic)
	w.succeeds(w.skip(887), "--execute").says("Of the 55 records before offset 887, 54 look good", "1 other bad record, at offset 847")
	replay := func() { w.succeeds("replay --file=saved.jsonl --execute").says("left out: it is broken") }
	accountFor(w.t, w.sentBy(replay), slices.Concat(ids(832, 15), ids(848, 39)), 0)
	w.succeeds("replay --file=saved.jsonl --execute --all").says("Sent 2 records")
	for _, record := range w.records(w.topic)[954:] {
		equal(w.t, "a record that --all has sent", record.Value, lab.TruncatedOrder)
	}
}

func aFileIsSentOnce(w kafkaWorld) {
	const replay = "replay --file=saved.jsonl --execute"
	w.stageOrders(501, 0, 500)
	w.succeeds(w.skip(500), "--execute")
	w.write("copy.jsonl", w.savedLines("saved.jsonl")...)
	accountFor(w.t, w.sentBy(func() {
		killed := w.start(replay, "--rate=10")
		w.awaitSize(w.topic, 504)
		killed.kill()
		one, other := w.start(replay, "--limit=400", "--rate=1000"), w.start(replay, "--limit=400", "--rate=1000")
		one.exits(0)
		other.exits(0)
		w.fails(replay).says("needs --force", "already sent the 500 records")
		w.fails("replay --file=copy.jsonl --execute").says("already sent")
	}), ids(0, 500), 1)
	accountFor(w.t, w.sentBy(func() { w.succeeds(replay, "--force", "--rate=5000") }), ids(0, 500), 0)
}

// The bad record is at offset 55 of partition 1. Partition 0 is only held up by it.
func skipOfTheWrongPartition(w kafkaWorld) {
	w.stageOrders(60, 50)
	w.produce(w.topic, 1, append(lab.Orders(100, 55), lab.TruncatedOrder)...)
	must(w.t, w.kafka.Commit(w.group, w.topic, 1, 50))
	w.succeeds(strings.Replace(w.skip(55), "--partition=0", "--partition=1", 1)).saysNo("does not stand out")
	w.succeeds(w.skip(55)).says("Warning: the record at offset 55 does not stand out from the others of partition 0")
	w.wantUnchanged(map[int32]int64{0: 50, 1: 50})
}

// Every 100th of 1,501 records lacks the field whose lack stopped the consumer at the last.
func theSkippedFaultFarBack(w kafkaWorld) {
	var values [][]byte
	var good []int
	for id := range 1701 {
		if id >= 200 && id%100 == 0 {
			values = append(values, fmt.Appendf(nil, `{"id":%d,"name":"abc"}`, id))
			continue
		}
		if values = append(values, fmt.Appendf(nil, `{"id":%d,"name":"abc","amount":%d}`, id, 1+id%90)); id >= 200 {
			good = append(good, id)
		}
	}
	w.produce(w.topic, 0, values...)
	must(w.t, w.kafka.Commit(w.group, w.topic, 0, 200))
	w.succeeds("explain --partition=0 --offset=1700 --save=saved.jsonl --group=" + w.group + " --topic=" + w.topic)
	w.succeeds(w.skip(1700), "--execute")
	accountFor(w.t, w.sentBy(func() { w.succeeds("replay --file=saved.jsonl --execute --rate=5000") }), good, 0)
}
