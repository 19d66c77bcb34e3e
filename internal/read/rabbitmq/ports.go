package rabbitmq

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
)

// distributionPort is where the nodes talk to each other.
const distributionPort = 25672

// nodePorts is what a node listens on. Without statistics the overview has no listeners,
// and only a health check that fails lists the protocols or the ports. Neither says which is on which.
type nodePorts struct {
	Protocols []string
	Ports     []int
}

func (a *api) portsOf(ctx context.Context, root *url.URL) (all nodePorts, err error) {
	for _, check := range []string{"protocol-listener/none", "port-listener/0"} {
		res, err := a.send(ctx, http.MethodGet, root.String()+"/api/health/checks/"+check, nil)
		if err == nil {
			return all, errors.Join(errNotRabbitMQ, res.Body.Close())
		}
		failed, ok := errors.AsType[*statusError](err)
		if !ok || failed.code != http.StatusServiceUnavailable {
			return all, err
		}
		all.Protocols, all.Ports = append(all.Protocols, failed.listening.Protocols...), append(all.Ports, failed.listening.Ports...)
	}
	return all, nil
}

// find returns the port of a protocol, or 0. If the node does not listen on the usual one, its other ports are asked whether they speak it.
func (n nodePorts) find(ctx context.Context, root *url.URL, protocol string, usual int, speaks func(ctx context.Context, address string) bool) int {
	switch {
	case !slices.Contains(n.Protocols, protocol):
		return 0
	case slices.Contains(n.Ports, usual):
		return usual
	case speaks == nil:
		return 0
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan int, len(n.Ports))
	for _, port := range n.Ports {
		go func() {
			if port == distributionPort || strconv.Itoa(port) == root.Port() || !speaks(ctx, onPort(root, port)) {
				port = 0
			}
			answers <- port
		}()
	}
	for range n.Ports {
		if port := <-answers; port != 0 {
			return port
		}
	}
	return 0
}

func onPort(root *url.URL, port int) string {
	return net.JoinHostPort(root.Hostname(), strconv.Itoa(port))
}

// speaksAMQP goes as far as the broker's first byte, and so sends no login.
func speaksAMQP(ctx context.Context, address string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	const header, methodFrame = "AMQP\x00\x00\x09\x01", 1
	first := make([]byte, 1)
	if _, err = conn.Write([]byte(header)); err == nil {
		_, err = conn.Read(first)
	}
	return err == nil && first[0] == methodFrame
}
