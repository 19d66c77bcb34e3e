package findings

import (
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// SkipQueueCommand is the dry run that parks a queue's first message. flags are the arguments that reach the cluster.
func SkipQueueCommand(flags []string, queue snapshot.QueueID) []string {
	return slices.Concat([]string{"poisonwatch", "skip"}, flags, []string{"--vhost=" + queue.VHost, "--queue=" + queue.Name})
}
