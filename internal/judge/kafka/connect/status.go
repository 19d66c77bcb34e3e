package connect

import (
	"encoding/json"
	"regexp"
	"strconv"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// activeTopicPrefix starts the keys that list a connector's topics. They give a status topic away, and say nothing else that is needed.
	activeTopicPrefix = "status-topic-"
	// maxStatuses bounds the memory for one topic. Keys beyond it are passed over.
	maxStatuses = 100_000
	// itself stands for the connector among the numbers of its tasks.
	itself = -1
)

const maxNameBytes = 1000

var statusKey = regexp.MustCompile(`(?s)^status-(?:connector-(.+)|task-(.+)-(\d{1,9})|topic-.+:connector-.+)$`)

// The states that matter, as Connect spells them. It writes destroyed as a tombstone.
const (
	running    = "RUNNING"
	failed     = "FAILED"
	paused     = "PAUSED"
	stopped    = "STOPPED"
	unassigned = "UNASSIGNED"
	restarting = "RESTARTING"
	destroyed  = "DESTROYED"
)

// status is a worker's last word on a connector or a task.
type status struct {
	state      string
	worker     string
	generation int
	at         time.Time
	exception  framework.Thrown
	// polls counts those since an unassigned connector's status was read, and workerLeft is true if one of them missed its worker.
	polls      int
	workerLeft bool
}

// statuses holds those of one connector, by task.
type statuses map[int]*status

// statusTopic is what has been read of one Connect cluster.
type statusTopic struct {
	id         snapshot.TopicID
	next       map[int32]int64
	connectors map[string]statuses
	size       int
	// groups holds each sink's consumer group. It outlives a deleted connector for as long as the group does.
	groups map[string]string
	// current is true if this poll has read the topic to its end, and everCurrent if any has.
	current, everCurrent bool
	refused              bool
}

func newStatusTopic(id snapshot.TopicID) *statusTopic {
	return &statusTopic{id: id, next: map[int32]int64{}, connectors: map[string]statuses{}, groups: map[string]string{}}
}

func (t *statusTopic) take(record snapshot.Record) {
	key := statusKey.FindStringSubmatch(string(record.Key))
	if key == nil || len(key[1]+key[2]) > maxNameBytes {
		return
	}
	name, task := key[1]+key[2], itself
	if key[2] != "" {
		task, _ = strconv.Atoi(key[3]) // the pattern has checked it
	}
	var value struct {
		State, Trace string
		Worker       string `json:"worker_id"`
		Generation   int
	}
	if record.Value == nil {
		value.State = destroyed
	} else if json.Unmarshal(record.Value, &value) != nil || value.State == "" {
		return
	}
	switch old := t.connectors[name][task]; {
	case old == nil && t.size >= maxStatuses:
		return
	case old == nil:
		t.size++
	case value.State == unassigned && value.Worker != old.worker && value.Generation <= old.generation:
		return // the worker that gave it up has written after the one that took it over
	}
	if t.connectors[name] == nil {
		t.connectors[name] = statuses{}
	}
	t.connectors[name][task] = &status{
		state: value.State, worker: value.Worker, generation: value.Generation, at: record.Time, exception: framework.Innermost(value.Trace),
	}
}
