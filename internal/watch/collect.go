package watch

import (
	"runtime"
	"runtime/metrics"
	"sync"
)

// Go sets the heap's next limit by what a collection finds in use, and within a poll's step that is far more than
// between two. So a collection between steps lowers the peak of memory. It is also the cheapest, as it slows no step down.

// lastCollection is shared by the sources, as the heap is.
var lastCollection struct {
	sync.Mutex
	allocated uint64 // bytes, since the process started
}

// collectGarbage does nothing until a third of a heap has been allocated, so that many clusters do not mean many collections.
func collectGarbage() {
	lastCollection.Lock()
	defer lastCollection.Unlock()
	heap := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	if allocated, inUse := heap[0].Value.Uint64(), heap[1].Value.Uint64(); allocated-lastCollection.allocated > inUse/3 {
		lastCollection.allocated = allocated
		runtime.GC()
	}
}
