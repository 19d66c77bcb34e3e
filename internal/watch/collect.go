package watch

import (
	"runtime"
	"runtime/metrics"
	"sync"
)

// Go sets the heap's next limit by what a collection finds in use, and in the middle of a poll that is half as much again as
// after it. So a collection between polls lowers the peak of memory, and is also the quickest.

// lastCollection is shared by the sources, as the heap is.
var lastCollection struct {
	sync.Mutex
	allocated uint64 // bytes, since the process started
}

// collectGarbage does nothing until half a heap has been allocated, so that many clusters do not mean many collections.
func collectGarbage() {
	lastCollection.Lock()
	defer lastCollection.Unlock()
	heap := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	if allocated, inUse := heap[0].Value.Uint64(), heap[1].Value.Uint64(); allocated-lastCollection.allocated > inUse/2 {
		lastCollection.allocated = allocated
		runtime.GC()
	}
}
