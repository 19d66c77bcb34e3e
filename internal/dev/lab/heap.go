package lab

import "runtime"

// LiveHeap returns the bytes that this process still reaches. A test that calls it must not be parallel.
func LiveHeap() int64 {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
