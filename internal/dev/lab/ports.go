package lab

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// Outgoing connections take their ports from 32768 up, so they cannot take one of these before its server starts.
const lowestPort, portCount = 16384, 16384

var (
	portsMutex   sync.Mutex
	untriedPorts = rand.Perm(portCount)
	// claims keep the test processes of other packages off a port while its server is not running. Each is a UDP socket portCount higher.
	claims []net.PacketConn
)

// FreePort returns the number of a port that is free on 127.0.0.1, for a server that cannot be given port 0.
// It never returns the same one twice.
func FreePort() (string, error) {
	portsMutex.Lock()
	defer portsMutex.Unlock()
	for len(untriedPorts) > 0 {
		number := lowestPort + untriedPorts[0]
		untriedPorts = untriedPorts[1:]
		claim, err := net.ListenPacket("udp", "127.0.0.1:"+strconv.Itoa(number+portCount))
		if err != nil {
			continue
		}
		claims = append(claims, claim)
		port := strconv.Itoa(number)
		if l, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			return port, l.Close()
		}
	}
	return "", errors.New("no port is free on 127.0.0.1")
}
