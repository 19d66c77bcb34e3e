package kafka

import (
	"encoding/binary"
	"fmt"
	"net"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// step is a stage in the life of a connection. A broker answers most mistakes by hanging up, so the step is the only clue.
type step int32

const (
	connecting step = iota
	securing        // the TLS handshake
	greeting        // ApiVersions, which needs no login
	choosingMechanism
	gettingCredentials
	loggingIn
	firstRequest
	established
)

// stepError is an error and the step that it ended.
type stepError struct {
	step step
	err  error
}

func (e *stepError) Error() string { return e.err.Error() }
func (e *stepError) Unwrap() error { return e.err }

// Temporary stops kgo from trying a step that hung again, which would run into the request's deadline and lose the step.
func (*stepError) Temporary() bool { return false }

// openingConn marks the errors of a connection with their step, until it has answered a real request.
type openingConn struct {
	net.Conn
	step atomic.Int32
}

// Write is given one whole request at a time: its size, then its key.
func (c *openingConn) Write(request []byte) (int, error) {
	if previous := c.step.Load(); step(previous) < firstRequest && len(request) >= 6 {
		c.step.Store(int32(stepOf(kmsg.Key(binary.BigEndian.Uint16(request[4:])))))
	}
	n, err := c.Conn.Write(request)
	return n, c.mark(err)
}

func stepOf(key kmsg.Key) step {
	switch key {
	case kmsg.ApiVersions:
		return greeting
	case kmsg.SASLHandshake:
		return choosingMechanism
	case kmsg.SASLAuthenticate:
		return loggingIn
	default:
		return firstRequest
	}
}

func (c *openingConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	switch current := step(c.step.Load()); {
	case current == firstRequest && n > 0:
		c.step.Store(int32(established))
	case current == choosingMechanism:
		if refusal := mechanismRefusal(into[:n]); refusal != nil {
			return 0, refusal
		}
	}
	return n, c.mark(err)
}

func (c *openingConn) mark(err error) error {
	if current := step(c.step.Load()); err != nil && current != established {
		return &stepError{current, err}
	}
	return err
}

// mechanismRefusal keeps the list of mechanisms that the broker offers, which kgo drops.
func mechanismRefusal(answer []byte) error {
	const header = 8 // size and correlation ID
	var handshake kmsg.SASLHandshakeResponse
	if len(answer) < header || handshake.ReadFrom(answer[header:]) != nil || handshake.ErrorCode != kerr.UnsupportedSaslMechanism.Code {
		return nil
	}
	return offeredMechanisms(handshake.SupportedMechanisms)
}

type offeredMechanisms []string

func (o offeredMechanisms) Error() string { return fmt.Sprintf("it offers %s", strings.Join(o, ", ")) }
