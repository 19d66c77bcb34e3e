package recovery

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

func (p *process) signal(name string) {
	p.t.Helper()
	must(p.t, exec.Command(lab.Need(p.t, "sh"), "-c", fmt.Sprintf("kill -%s %d", name, p.cmd.Process.Pid)).Run())
}

func aSuspendedReplayResumes(w kafkaWorld) {
	w.springLetters(w.topic, timeOut, ids(1, 3000))
	suspended := w.start(w.replay(), "--execute")
	w.awaitSize(w.topic, 30)
	suspended.signal("STOP")
	w.succeeds(w.replay(), "--execute", "--rate=5000")
	suspended.signal("CONT")
	suspended.exits(1).says("has taken over")
	w.succeeds(w.replay(), "--execute").says("Sent 0 records")
	const oneBatch = 10
	accountFor(w.t, w.orders(w.topic), ids(1, 3000), oneBatch)
}

// The broker crashes, and its disk has only the first 50 of 150 dead letters that were sent. 100 new ones take the offsets of the rest.
func replayAfterALostTail(w kafkaWorld) {
	deadLetters := func(orders []int) {
		var letters []*kgo.Record
		for _, id := range orders {
			letters = append(letters, &kgo.Record{Value: lab.Order(id), Headers: failedAt(connectHeaders, w.topic, id)})
		}
		w.deadLetter(letters...)
	}
	deadLetters(ids(0, 50))
	segment := w.kafka.FirstSegment(0, w.dlt, 0)
	kept, err := os.Stat(segment)
	must(w.t, err)
	deadLetters(ids(50, 100))
	w.succeeds(w.replay(), "--execute", "--rate=5000").says("Sent 150 records")

	w.kafka.Kill(0)
	must(w.t, os.Truncate(segment, kept.Size()))
	must(w.t, w.kafka.Start(0))
	lab.Await(w.t, "the shortened log", func() bool { return w.size(w.dlt) == 50 && w.size(w.topic) == 150 })
	deadLetters(ids(150, 100))
	exporter := w.exporter(true)
	lab.Await(w.t, "the exporter to count the new ones as owed", func() bool {
		exporter.Poll(w.t.Context())
		owed := exporter.Latest().Result.Owed
		return len(owed) == 1 && owed[0].Count == 100
	})
	w.succeeds(w.replay(), "--execute", "--limit=1").says("Sent 1 record")
	w.succeeds(w.replay(), "--execute", "--rate=5000").says("Sent 99 records")
	accountFor(w.t, w.orders(w.topic), ids(0, 250), 0)
}

// The second record repeats itself at a distance that zstd sees, and gzip does not.
func recordsThatFitOnlyCompressed(w kafkaWorld) {
	small := w.topic + "-small"
	w.create(small, map[string]string{"max.message.bytes": "100000"})
	var noise strings.Builder
	for noise.Len() < 47_000 {
		noise.WriteString(rand.Text())
	}
	values := [][]byte{lab.Order(0)}
	for id, padding := range []string{strings.Repeat("a", 379_000), strings.Repeat(noise.String(), 8)} {
		values = append(values, fmt.Appendf(nil, `{"id":%d,"note":"%s"}`, id+1, padding))
	}
	for _, value := range append(values, lab.Order(3)) {
		w.deadLetter(&kgo.Record{Value: value, Headers: failedAt(connectHeaders, small, 0)})
	}
	w.succeeds(w.replay(), "--execute", "--source="+small)
	accountFor(w.t, w.orders(small), ids(0, 4), 0)
	const none, gzip, zstd = 0, 1, 4
	for i, record := range w.records(small)[:3] {
		equal(w.t, "the codec, and whether the value is whole", []any{record.Attrs.CompressionType(), bytes.Equal(record.Value, values[i])}, []any{[]uint8{none, gzip, zstd}[i], true})
	}
}

func anOpenTransactionHoldsLettersBack(w kafkaWorld) {
	w.springLetters(w.topic, timeOut, ids(0, 3))
	end, err := w.kafka.Transact(w.dlt, 0, lab.Order(99))
	must(w.t, err)
	w.springLetters(w.topic, timeOut, ids(3, 3))
	w.fails(w.replay(), "--execute").says("Sent 5 records", "error: an open transaction holds back")
	must(w.t, end(false))
	w.succeeds(w.replay(), "--execute").says("Sent 1 record")
	accountFor(w.t, w.orders(w.topic), ids(0, 6), 0)
}
