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
	portsMutex sync.Mutex
	// Shuffled, because the test processes of other packages choose at the same time.
	untriedPorts = rand.Perm(portCount)
)

// FreePort returns the number of a port that is free on 127.0.0.1, for a server that cannot be given port 0.
// It never returns the same one twice.
func FreePort() (string, error) {
	portsMutex.Lock()
	defer portsMutex.Unlock()
	for len(untriedPorts) > 0 {
		port := strconv.Itoa(lowestPort + untriedPorts[0])
		untriedPorts = untriedPorts[1:]
		if l, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			return port, l.Close()
		}
	}
	return "", errors.New("no port is free on 127.0.0.1")
}
