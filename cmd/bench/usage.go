package main

import (
	"errors"

	"github.com/prometheus/procfs"
)

// usage is what a process has spent. Its bytes are those of sockets and files together.
type usage struct{ cpuSeconds, peakBytes, readBytes, writtenBytes float64 }

func usageOf(pid int) (usage, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return usage{}, err
	}
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	io, ioErr := process.IO()
	return usage{stat.CPUTime(), float64(status.VmHWM), float64(io.RChar), float64(io.WChar)}, errors.Join(statErr, statusErr, ioErr)
}

// since takes an earlier usage off. The peak stays.
func (u usage) since(earlier usage) usage {
	return usage{u.cpuSeconds - earlier.cpuSeconds, u.peakBytes, u.readBytes - earlier.readBytes, u.writtenBytes - earlier.writtenBytes}
}
