package lab

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// link is the network in front of one broker. Faults live here, because a sleeping
// control function would stall the whole cluster.
type link struct {
	net.Listener
	down  atomic.Bool
	delay atomic.Int64 // nanoseconds before each answer
	open  sync.Map     // of *linkConn
}

func (k *Kafka) listen(network, address string) (net.Listener, error) {
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, err
	}
	l := &link{Listener: listener}
	k.links = append(k.links, l)
	return l, nil
}

// Slow delays each answer of a broker.
func (k *Kafka) Slow(broker int32, delay time.Duration) { k.links[broker].delay.Store(int64(delay)) }

// Hang makes a broker take connections and requests, and answer none until it is healed.
func (k *Kafka) Hang(broker int32) { k.Slow(broker, 24*time.Hour) }

// Down cuts a broker's connections, and every new one.
func (k *Kafka) Down(broker int32) {
	l := k.links[broker]
	l.down.Store(true)
	for conn := range l.open.Range {
		if c, ok := conn.(*linkConn); ok {
			_ = c.Close()
		}
	}
}

// Heal ends a broker's faults.
func (k *Kafka) Heal(broker int32) {
	k.links[broker].down.Store(false)
	k.Slow(broker, 0)
}

func (l *link) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := &linkConn{Conn: conn, link: l}
		l.open.Store(c, true)
		if !l.down.Load() {
			return c, nil
		}
		_ = c.Close()
	}
}

type linkConn struct {
	net.Conn
	link *link
}

func (c *linkConn) Write(p []byte) (int, error) {
	for start := time.Now(); time.Since(start) < time.Duration(c.link.delay.Load()); {
		time.Sleep(10 * time.Millisecond)
	}
	return c.Conn.Write(p)
}

func (c *linkConn) Close() error {
	c.link.open.Delete(c)
	return c.Conn.Close()
}
