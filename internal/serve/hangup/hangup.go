// Package hangup catches SIGHUP from the process's first moments, so that an early request to reload does not end it.
//
// Other packages take some 10 ms to initialise before main runs. This one must import nothing more, so that Go initialises it before them.
package hangup

import (
	"os"
	"os/signal"
	"syscall"
)

var signals = make(chan os.Signal, 1)

func init() { signal.Notify(signals, syscall.SIGHUP) }

// Signals has each SIGHUP since the start.
func Signals() <-chan os.Signal { return signals }

// Release lets a SIGHUP end the process again.
func Release() { signal.Stop(signals) }
