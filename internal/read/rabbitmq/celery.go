package rabbitmq

import (
	"regexp"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Celery holds the tasks that are not due, and raises its prefetch for each. The broker does not always show that: from 4.0 it hides
// a prefetch that a channel's consumers share (global QoS), as Celery's was up to 5.5, and without statistics it gives only the latest
// prefetch. Such a worker would look like one that hangs with no limit.

// celeryQueue is a queue in a virtual host with a Celery worker.
type celeryQueue struct{ found, hasReady bool }

// kombuTag is the consumer tag that Celery's library gives a worker.
var kombuTag = regexp.MustCompile(`^None\d+$`)

// celeryQueues knows a worker by its queue for remote control.
func celeryQueues(queues []snapshot.Queue) map[snapshot.QueueID]celeryQueue {
	hasWorker, found := map[string]bool{}, map[snapshot.QueueID]celeryQueue{}
	for i := range queues {
		if strings.HasSuffix(queues[i].Name, ".pidbox") {
			hasWorker[queues[i].VHost] = true
		}
	}
	for i := range queues {
		if q := &queues[i]; hasWorker[q.VHost] && q.Depth != nil {
			found[q.QueueID] = celeryQueue{found: true, hasReady: q.Depth.Ready() > 0}
		}
	}
	return found
}

// prefetch stands in for that of a worker which holds so many messages. It has room unless the queue has messages that it cannot deliver.
func (q celeryQueue) prefetch(held int64) int64 {
	if q.hasReady {
		return held
	}
	return held + 1
}
