package recovery

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

const (
	timeOut = "java.net.SocketTimeoutException"
	badJSON = "com.google.gson.JsonSyntaxException"
)

func (w kafkaWorld) replay() string { return "replay --topic=" + w.dlt }

// pairWith gives the commands a configuration file in which these topics feed the dead-letter topic.
func (w *kafkaWorld) pairWith(sources ...string) {
	w.t.Helper()
	text := fmt.Sprintf("kafka:\n- brokers: [%q]\n  dead_letter_sources:\n", w.kafka.Addr())
	for _, source := range sources {
		text += fmt.Sprintf("  - {topic: %s, source: %s}\n", w.dlt, source)
	}
	w.write("pairs.yml", text)
	w.flags = []string{"--config.file=pairs.yml"}
}

func replaysOf(record *kgo.Record) string {
	for _, h := range record.Headers {
		if h.Key == "poisonwatch-replays" {
			return string(h.Value)
		}
	}
	return ""
}

// A dependency is down, so Spring dead-letters every order. The first replay comes too early, and its orders fail again.
func springFloodFromPageToDrained(w kafkaWorld) {
	must(w.t, w.kafka.Commit(w.topic+"-audit", w.topic, 0, 0))
	app := w.run(lab.App{Framework: lab.SpringKafkaDeadLetters, Properties: map[string]string{"app.retries": "0"}}, lab.Behaviour{Fail: true})
	must(w.t, w.kafka.AwaitOwner(w.group))
	w.produce(w.topic, 2, lab.TruncatedOrder)
	explain, next := "", 1
	lab.Await(w.t, "a finding of dead letters", func() bool {
		p := w.start("check --watch=3s --kafka.groups.include=" + w.group + " --kafka.topics.include=" + w.topic + "*")
		for range 3 {
			w.produce(w.topic, 1, lab.Orders(next, 5)...)
			next += 5
			w.awaitSize(w.dlt, next)
		}
		_ = p.cmd.Wait() // its findings decide the exit code
		if strings.Contains(p.text(), "--topic="+w.dlt) {
			explain = p.find(`poisonwatch explain .*--topic=` + w.dlt + `.*`)
		}
		return explain != ""
	})
	failed := next - 1

	replay := w.pasted(explain).says(`DependencyException +`+w.topic, badJSON, "partition 1, offset 0").find(`poisonwatch replay .*DependencyException.*`)
	w.pasted(replay).says("failed in group \""+w.group, `other groups .*: "`+w.topic+`-audit"\.`, "dry run")
	equal(w.t, "records after a dry run", w.size(w.topic), failed+1)
	equal(w.t, "sent too early", w.pasted(replay, "--execute", "--output=json").json().Sent, failed)
	w.awaitSize(w.dlt, 2*failed+1)

	must(w.t, app.Behave(lab.Behaviour{}))
	second := w.pasted(replay, "--execute", "--output=json").json()
	equal(w.t, "sent and already sent", []int{second.Sent, second.AlreadySent}, []int{failed, failed})
	awaitHandled(w.t, app, ids(1, failed))
	w.pasted(replay, "--execute").says("Sent 0 records")
	last := slices.MaxFunc(w.records(w.topic), func(a, b *kgo.Record) int { return int(a.Offset - b.Offset) })
	equal(w.t, "the last record's partition, headers and replays", []any{last.Partition, len(last.Headers), replaysOf(last)}, []any{int32(1), 1, "2"})
}

// A Connect sink reads two topics with the wrong converter, and dead-letters all. Its dead letters share one partition.
func connectFromPageToDrained(w kafkaWorld) {
	w.group = "connect-" + w.topic
	other := w.topic + "-eu"
	w.create(other, nil)
	w.produce(w.topic, 2, slices.Concat(lab.Orders(1, 40), [][]byte{lab.TruncatedOrder}, lab.Orders(41, 20))...)
	w.produce(other, 1, lab.Orders(61, 30)...)
	sink := lab.App{Framework: lab.ConnectSink, Topic: w.topic + "," + other, Properties: map[string]string{
		"errors.tolerance": "all", "errors.deadletterqueue.topic.name": w.dlt, "errors.deadletterqueue.context.headers.enable": "true",
		"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": "true",
	}}
	app := w.run(sink, lab.Behaviour{})
	w.awaitSize(w.dlt, 91)
	must(w.t, app.Stop())

	sorted := w.succeeds("explain --output=json --since=1h --topic=" + w.dlt).json()
	equal(w.t, "the sources", []any{sorted.Groups[0].Source, sorted.Groups[0].Count, sorted.Groups[1].Source, sorted.Groups[1].Count}, []any{w.topic, 61, other, 30})
	equal(w.t, "the bad record", []any{len(sorted.Culprits), sorted.Culprits[0].Topic, sorted.Culprits[0].Offset}, []any{1, w.topic, 40})

	sink.Properties["value.converter.schemas.enable"] = "false"
	app = w.run(sink, lab.Behaviour{})
	w.succeeds(w.replay(), "--execute", "--source="+other).says("Sent 30 records", "No other group")
	w.succeeds(w.replay(), "--execute").says("Sent 61 records")
	awaitHandled(w.t, app, ids(1, 90))
	w.awaitSize(w.dlt, 92) // the bad one, again
	equal(w.t, "left to send", w.succeeds(w.replay(), "--output=json").json().ToSend, 1)
}

func replayKeepsTheRecord(w kafkaWorld) {
	own := []kgo.RecordHeader{{Key: "trace", Value: []byte{0xff, 0}}, {Key: "null"}, {Key: "trace", Value: []byte{}}, {Key: "source_topic", Value: []byte("upstream")}}
	failure := []kgo.RecordHeader{
		{Key: "__streams.errors.topic", Value: []byte(w.topic)}, {Key: "__streams.errors.partition", Value: []byte("2")},
		{Key: "__streams.errors.offset", Value: []byte("7")}, {Key: "__streams.errors.exception", Value: []byte(timeOut + ": secret")},
	}
	letters := []*kgo.Record{{Key: []byte("k")}, {Value: []byte{}}, {Key: []byte{}, Value: bytes.Repeat([]byte{0xfe}, 1_040_000)}}
	for _, letter := range letters {
		letter.Topic, letter.Headers = w.dlt, slices.Concat(own[:2], failure, own[2:])
	}
	must(w.t, w.kafka.ProduceBatch(letters...))
	if text := w.succeeds(w.replay(), "--execute").text(); strings.Contains(text, "secret") {
		w.t.Fatalf("an exception's message is printed:\n%s", text)
	}
	got := w.records(w.topic)
	equal(w.t, "records", len(got), len(letters))
	for i, letter := range letters {
		want := []any{int32(2), letter.Key, letter.Value, append(own, kgo.RecordHeader{Key: "poisonwatch-replays", Value: []byte("1")})}
		equal(w.t, "the record", []any{got[i].Partition, got[i].Key, got[i].Value, got[i].Headers}, want)
	}
}

// Two classes alternate, in more records than one page of progress holds.
func replayWithOverlappingFilters(w kafkaWorld) {
	const total = 17_000 * partitions
	other := w.topic + "-eu"
	w.create(other, nil)
	var timeOuts, elsewhere []int
	for id := 0; id < total; id += 1000 {
		w.springLetters(w.topic, timeOut, ids(id, 7))
		w.springLetters(other, timeOut, ids(id+7, 3))
		w.springLetters(w.topic, badJSON, ids(id+10, 990))
		timeOuts, elsewhere = append(timeOuts, ids(id, 7)...), append(elsewhere, ids(id+7, 3)...)
	}
	w.pairWith(other)
	sent := func(filter ...string) int {
		return w.succeeds(w.replay()+" --rate=100000 --execute --output=json", filter...).json().Sent
	}
	equal(w.t, "sent with a limit", sent("--exception=*Timeout*", "--source="+w.topic, "--limit=100"), 100)
	equal(w.t, "sent by class", sent("--exception=SocketTimeoutException"), len(timeOuts)+len(elsewhere)-100)
	accountFor(w.t, w.orders(w.topic), timeOuts, 0)
	equal(w.t, "sent by source", sent("--source="+other), 0)
	equal(w.t, "sent of the rest", sent("--since=1h"), total-len(timeOuts)-len(elsewhere))
	equal(w.t, "sent at last", sent(), 0)
	accountFor(w.t, w.orders(other), elsewhere, 0)
	accountFor(w.t, append(w.orders(w.topic), elsewhere...), ids(0, total), 0)

	w.flags = []string{"--kafka.broker=" + w.kafka.Addr()}
	p := w.start("check --watch=1s --output=json --kafka.topics.include=" + w.topic + "*")
	if _ = p.cmd.Wait(); !strings.Contains(p.text(), w.dlt) || strings.Contains(p.text(), "poisonwatch-replay") {
		w.t.Fatalf("check must see the topic, and not the replay's groups:\n%s", p.text())
	}
}

func replayKilledAndInterrupted(w kafkaWorld) {
	w.springLetters(w.topic, timeOut, ids(1, 1500))
	mayRepeat := w.succeeds(w.replay(), "--output=json").json().MayRepeat
	running := w.start(w.replay(), "--execute")
	w.awaitSize(w.topic, 50)
	running.interrupt()
	equal(w.t, "progress after Ctrl-C", w.succeeds(w.replay(), "--output=json").json().AlreadySent, w.size(w.topic))
	const kills = 2
	for range kills {
		before := w.size(w.topic)
		running = w.start(w.replay(), "--execute")
		w.awaitSize(w.topic, before+30)
		running.kill()
	}
	w.succeeds(w.replay(), "--execute", "--rate=5000")
	accountFor(w.t, w.orders(w.topic), ids(1, 1500), kills*mayRepeat)
}

func replayOutlastsABrokerRestart(w kafkaWorld) {
	w.springLetters(w.topic, timeOut, ids(1, 2000))
	running := w.start(w.replay(), "--execute", "--rate=300")
	w.awaitSize(w.topic, 100)
	w.kafka.Kill(0)
	if strings.Contains(running.text(), "Sent") {
		w.t.Fatal("the replay had ended before the broker did")
	}
	must(w.t, w.kafka.Start(0))
	running.exits(0).says("Sent 2,000 records")
	accountFor(w.t, w.orders(w.topic), ids(1, 2000), 0)
	w.succeeds(w.replay(), "--execute").says("Sent 0 records")
}

func onlyOneReplayAtATime(w kafkaWorld) {
	w.springLetters(w.topic, timeOut, ids(1, 3000))
	first := w.start(w.replay(), "--execute", "--rate=20")
	w.awaitSize(w.topic, 1)
	w.fails(w.replay(), "--execute").says("another replay")
	first.interrupt()
	w.succeeds(w.replay(), "--execute", "--rate=5000")
	accountFor(w.t, w.orders(w.topic), ids(1, 3000), 0)
}

func replayThatCannotSendAll(w kafkaWorld) {
	compacted, small := w.topic+"-compacted", w.topic+"-small"
	w.create(compacted, map[string]string{"cleanup.policy": "compact"})
	w.create(small, map[string]string{"max.message.bytes": "300"})
	w.springLetters(w.topic, timeOut, ids(1, 3))
	w.springLetters(w.topic+"-gone", timeOut, ids(4, 3))
	w.springLetters(compacted, badJSON, ids(7, 1)) // which has no key, so the broker refuses it
	w.springLetters(small, timeOut, ids(10, 30))   // which fit one by one, and not in a batch
	w.produce(w.dlt, 0, lab.Order(8))

	w.pairWith(compacted, small)
	w.succeeds(w.replay()).says("Needs --force: topic .* is compacted", "origin is unknown", "does not exist")
	w.fails(w.replay(), "--execute").says("nothing was changed", "compacted")
	equal(w.t, "records without --force", w.size(w.topic), 0)
	w.fails(w.replay(), "--execute", "--force").says("Sent 33 records", "5 records could not be sent", "INVALID_RECORD")
	w.fails(w.replay(), "--execute", "--force", "--to="+w.topic).says("Sent 1 record back", "4 records could not be sent")
	accountFor(w.t, w.orders(w.topic), []int{1, 2, 3, 8}, 0)
	accountFor(w.t, w.orders(small), ids(10, 30), 0)
	equal(w.t, "the size of the topic that is gone", w.size(w.topic+"-gone"), -1)
}

// The user starts with the exporter's permissions, and gains those of the manual one by one.
func missingKafkaPermissions(w kafkaWorld) {
	w.springLetters(w.topic, timeOut, ids(1, 3))
	w.produce(w.topic, 0, lab.Order(4))
	must(w.t, w.kafka.Commit(w.group, w.topic, 0, 0))
	w.flags = []string{
		"--kafka.broker=" + w.kafka.SecureAddr(), "--kafka.tls.ca-file=" + w.security.CA.CertFile,
		"--kafka.sasl.mechanism=SCRAM-SHA-512", "--kafka.sasl.username=oncall", "--kafka.sasl.password=" + w.security.Password,
	}
	grant := func(acl *kadm.ACLBuilder, operation kadm.ACLOperation) {
		acl.Allow("User:oncall").AllowHosts().Operations(operation).ResourcePatternType(kadm.ACLPatternPrefixed)
		must(w.t, w.kafka.Admin(func(ctx context.Context, admin *kadm.Client) error {
			_, err := admin.CreateACLs(ctx, acl)
			return err
		}))
		lab.Await(w.t, "the ACL to apply", func() (applied bool) {
			_ = w.kafka.Admin(func(ctx context.Context, admin *kadm.Client) error {
				found, err := admin.DescribeACLs(ctx, acl)
				applied = err == nil && len(found[0].Described) > 0
				return nil
			})
			return applied
		})
	}
	grant(kadm.NewACLs().Topics(w.topic), kadm.OpDescribe)
	grant(kadm.NewACLs().Groups(w.group, "poisonwatch-replay."), kadm.OpDescribe)
	// A broker's first TLS handshake is slow.
	lab.Await(w.t, "a login", func() bool { return !strings.Contains(w.fails(w.skip(0)).text(), "could not read the cluster") })
	w.fails(w.skip(0)).says("grant Read on the topic")
	grant(kadm.NewACLs().Topics(w.topic), kadm.OpRead)
	w.succeeds(w.skip(0)).says("Missing permission: Read on group")
	w.fails(w.skip(0), "--execute").says("grant Read on group", "saved.jsonl stays", "do not replay")
	equal(w.t, "the commits", w.commits(), map[int32]int64{0: 0})
	w.succeeds(w.replay()).says("Missing permission: Write on topic", "Missing permission: Read on the groups", "grant DescribeConfigs")
	w.fails(w.replay(), "--execute", "--force").says("nothing was sent", `grant Read on group "poisonwatch-replay.`)

	grant(kadm.NewACLs().Groups(w.group, "poisonwatch-replay."), kadm.OpRead)
	w.fails(w.replay(), "--execute", "--force").says("Sent 0 records", "grant Write on topic")
	grant(kadm.NewACLs().Topics(w.topic), kadm.OpWrite)
	grant(kadm.NewACLs().Topics(w.topic), kadm.OpDescribeConfigs)
	w.succeeds(w.skip(0), "--execute")
	w.succeeds(w.replay(), "--execute").says("Sent 3 records")
}
