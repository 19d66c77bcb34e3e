package rabbitmq

import "time"

// AllowForABusyMachine gives every answer that long. Call it before any reader is made.
func AllowForABusyMachine(timeout time.Duration) {
	briefTimeout, firstListTimeout, minListTimeout = timeout, 2*timeout, timeout
}
