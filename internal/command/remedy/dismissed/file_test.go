package dismissed

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/command/savefile"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestMessagesKeepEveryPropertyAndType(t *testing.T) {
	when := time.Unix(1_798_000_000, 0)
	full := amqp.Delivery{
		Exchange: "shop", RoutingKey: "order.\xff", Body: []byte{0, 255}, ContentType: "a", ContentEncoding: "b", DeliveryMode: 2, Priority: 9,
		CorrelationId: "\xfe\x00", ReplyTo: "c", Expiration: "60000", MessageId: "d", Timestamp: when, Type: "e", UserId: "f", AppId: "g",
		Headers: amqp.Table{
			"\xff": nil, "flag": true, "trace": "é\n<a>", "raw": "\xc3", "bytes": []byte{1}, "at": when, "price": amqp.Decimal{Scale: 2, Value: -199},
			"numbers": []any{int8(-1), uint8(2), int16(-3), uint16(4), int32(-5), uint32(6), int64(math.MaxInt64), float32(0.1), 0.1, math.Inf(-1)},
			"x-death": []any{amqp.Table{"count": int64(1), "routing-keys": []any{"orders"}}},
		},
	}
	bare := amqp.Delivery{Headers: amqp.Table{}, Body: []byte{}}
	path, queue := filepath.Join(t.TempDir(), "dismissed.jsonl"), snapshot.QueueID{VHost: "/", Name: "orders.dlq"}
	for _, run := range [][]amqp.Delivery{{full, bare}, {bare}} {
		file, err := Append(path)
		if err == nil {
			err = file.Add(queue, run)
		}
		if err != nil {
			t.Fatal(err)
		}
		file.Close()
	}
	saved, _ := os.ReadFile(path)
	read := func(content []byte) (all []amqp.Delivery, err error) {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		err = EachMessage(path, func(m Message) error { all = append(all, m.Delivery); return nil })
		return all, err
	}

	twiceWithCRLF := bytes.ReplaceAll(bytes.Repeat(saved, 2), []byte("\n"), []byte("\r\n\r\n"))
	if got, err := read(twiceWithCRLF); err != nil || !reflect.DeepEqual(got, []amqp.Delivery{full, bare, bare}) || !savefile.HoldsMessages(path) || savefile.Check(path) != nil {
		t.Errorf("read %+v, %v", got, err)
	}
	for name, content := range map[string][]byte{
		"record 3":     saved[:len(saved)-9],
		"unknown type": bytes.Replace(saved, []byte("int16"), []byte("short"), 1),
		"and body":     bytes.Replace(saved, []byte(`"body"`), []byte(`"bod"`), 1),
	} {
		if _, err := read(content); err == nil || !strings.Contains(err.Error(), name) || CheckAppend(path) == nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
