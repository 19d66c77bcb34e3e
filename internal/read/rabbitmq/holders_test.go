package rabbitmq_test

import (
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/read/rabbitmq"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func (s *stage) newReader() *rabbitmq.Reader {
	reader, err := rabbitmq.New(s.cfg)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(reader.Close)
	return reader
}

func TestHolders(t *testing.T) {
	s := newStage(t)
	s.queues("a b/c")
	s.Publish("a b/c", 10, lab.Healthy, nil)
	s.Consume("a b/c", 3, func(d lab.Delivery) lab.Outcome {
		return map[bool]lab.Outcome{true: lab.Ack, false: lab.Hold}[d.DeliveryTag <= 2]
	})
	reader := s.newReader()
	var got []snapshot.Holder
	lab.Await(t, "the channel's figures", func() bool {
		got, _ = reader.Holders(t.Context(), snapshot.QueueID{VHost: s.Name, Name: "a b/c"})
		return len(got) == 1 && got[0].Figures != nil && *got[0].Figures == snapshot.ChannelFigures{Held: 3, Delivered: 5, Settled: 2}
	})
	if h := got[0]; h.Prefetch != 3 || h.Host != "127.0.0.1" || !strings.HasPrefix(h.Channel, h.Connection+" (") || atLeast4(t) && h.Timeout != 30*time.Minute {
		t.Errorf("got %+v", h)
	}
	if _, ok := reader.Holders(t.Context(), snapshot.QueueID{VHost: s.Name, Name: "missing"}); ok {
		t.Error("read the consumers of a queue that does not exist")
	}
}

// blockingConn sends nothing once it is blocked, like a client whose only thread is in a callback.
type blockingConn struct {
	net.Conn
	blocked *atomic.Bool
}

func (c blockingConn) Write(data []byte) (int, error) {
	if c.blocked.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func TestAConsumerThatSendsNoHeartbeatsIsSilent(t *testing.T) {
	s := newStage(t)
	s.queues("blocked", "waiting")
	for _, queue := range []string{"blocked", "waiting"} {
		s.Publish(queue, 3, lab.Healthy, nil)
		var blocked atomic.Bool
		conn, err := amqp.DialConfig("amqp://guest:guest@"+broker(t).AMQPAddress(), amqp.Config{
			Vhost: s.Name, Heartbeat: 10 * time.Second,
			Dial: func(network, address string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(t.Context(), network, address)
				return blockingConn{conn, &blocked}, err
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.CloseDeadline(time.Now()) })
		ch, err := conn.Channel()
		if err == nil {
			err = ch.Qos(10, 0, false)
		}
		if err == nil {
			_, err = ch.Consume(queue, "", false, false, false, false, nil)
		}
		if err != nil {
			t.Fatal(err)
		}
		blocked.Store(queue == "blocked")
	}
	reader := s.newReader()
	isSilent := func(queue string) bool {
		got, _ := reader.Holders(t.Context(), snapshot.QueueID{VHost: s.Name, Name: queue})
		return len(got) == 1 && got[0].Figures != nil && got[0].Figures.Silent
	}
	lab.Await(t, "the silence", func() bool { return isSilent("blocked") })
	if isSilent("waiting") {
		t.Error("a consumer that sends heartbeats is silent")
	}
}

func TestNobodyLooksAtHealthyConsumers(t *testing.T) {
	s := newStage(t)
	s.queues("brisk", "idle")
	s.Consume("brisk", 0, always(lab.Ack))
	s.Consume("idle", 0, always(lab.Ack))
	s.Traffic("brisk", 10)
	var looks atomic.Int64
	s.proxy(func(rw http.ResponseWriter, req *http.Request, broker http.Handler) {
		if strings.Contains(req.URL.RawQuery, "consumer_details") || strings.Contains(req.URL.Path, "channels") {
			looks.Add(1)
		}
		broker.ServeHTTP(rw, req)
	})
	s.awaitRead()
	s.during(settling, "no consumer is read", func() bool { return looks.Load() == 0 })
}

// Celery up to 5.5 holds delayed tasks within a shared prefetch, which the broker hides from 4.0 on.
func TestAHiddenSharedPrefetchIsNotUnlimited(t *testing.T) {
	s := newStage(t)
	s.queues("celery@host.celery.pidbox", "tasks", "other")
	conn, err := amqp.DialConfig("amqp://guest:guest@"+shared.broker.AMQPAddress(), amqp.Config{Vhost: s.Name})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err == nil && ch.Qos(4, 0, true) == nil {
		_, err = ch.Consume("tasks", "None4", false, false, false, false, nil)
	}
	reader, readerErr := rabbitmq.New(s.cfg)
	if err != nil || readerErr != nil {
		t.Fatal(err, readerErr)
	}
	defer reader.Close()
	s.Consume("other", 0, always(lab.Hold))
	await := func(queue string, published int, held, prefetch int64) {
		s.Publish(queue, published, lab.Healthy, nil)
		lab.Await(t, "the prefetch on "+queue, func() bool {
			reader.Read(t.Context())
			got, _ := reader.Holders(t.Context(), snapshot.QueueID{VHost: s.Name, Name: queue})
			return len(got) == 1 && got[0].Figures != nil && got[0].Figures.Held == held && got[0].Figures.SharedPrefetch == prefetch
		})
	}
	await("tasks", 3, 3, 4)
	await("tasks", 3, 4, 4)
	await("other", 3, 3, 0)
}
