package culprit

import (
	"slices"
	"sync"
)

// scratch lends lists that are needed only while records are learned. Sampling learns many runs of records in each poll.
type scratch[T recordTrees | occurrence] struct{ pool sync.Pool }

// lend returns a list of zero values, and the function that takes it back.
func (s *scratch[T]) lend(length int) (list []T, takeBack func()) {
	if returned, found := s.pool.Get().(*[]T); found {
		list = *returned
	}
	list = slices.Grow(list[:0], length)[:length]
	return list, func() {
		clear(list) // no payload stays behind
		s.pool.Put(&list)
	}
}

var (
	scratchTrees       scratch[recordTrees]
	scratchOccurrences scratch[occurrence]
)
