package watch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/connect"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/owed"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/retention"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/record/drift"
)

// stateVersion is that of the state file's format. A release that changes the meaning of a field raises it, and migrates the older files.
const stateVersion = 1

const (
	// maxStateAge is how long habits are believed.
	maxStateAge = 30 * 24 * time.Hour
	// maxStateBytes bounds a file's unpacked size, so that a damaged one cannot take all memory.
	maxStateBytes = 1 << 30
)

// state is what one cluster's file holds, as gzipped lines of JSON. It has names, offsets, times and the findings' words, and no payload.
type state struct {
	Version int       `json:"version"`
	System  string    `json:"system"`
	Cluster string    `json:"broker_cluster"`
	SavedAt time.Time `json:"saved_at"`
	// Identity is Kafka's cluster ID, or the names of RabbitMQ's nodes. It is empty if the cluster has not told it.
	Identity []string `json:"identity,omitempty"`
	// Settings is a digest of those that change a verdict.
	Settings string `json:"settings"`

	Stalls      stall.Memory      `json:"stalls,omitzero"`
	DeadLetters deadletter.Memory `json:"dead_letters,omitzero"`
	Connect     connect.Memory    `json:"connect,omitempty"`
	Payloads    []drift.Topic     `json:"payloads,omitempty"`
	LogStarts   retention.Memory  `json:"log_starts,omitempty"`
	Owed        owed.Memory       `json:"owed,omitempty"`
	Queues      queuewatch.Memory `json:"queues,omitzero"`
	Findings    findings.Memory   `json:"findings,omitzero"`

	// moreStalls yields the groups of a history that is being saved. A state that was read has them in Stalls.
	moreStalls iter.Seq[stall.Memory]
}

// isOf reports whether the state can be of the cluster with this identity. A RabbitMQ cluster stays the same while nodes come and go.
func (s *state) isOf(identity []string) bool {
	return len(s.Identity) == 0 || len(identity) == 0 || slices.ContainsFunc(identity, func(id string) bool { return slices.Contains(s.Identity, id) })
}

// pack returns the file's content: the state without Kafka's groups, and then those. They are nearly all of a large state,
// and get many lines because the encoder holds a whole line in memory.
func (s *state) pack() ([]byte, error) {
	var content bytes.Buffer
	packed, _ := gzip.NewWriterLevel(&content, gzip.BestSpeed) // the level is valid
	head, lines := *s, json.NewEncoder(packed)
	head.Stalls.Groups = nil
	err := lines.Encode(head)
	for some := range slices.Chunk(s.Stalls.Groups, stall.GroupsInAPart) {
		err = cmp.Or(err, lines.Encode(stall.Memory{Groups: some}))
	}
	if s.moreStalls != nil {
		for part := range s.moreStalls {
			err = cmp.Or(err, lines.Encode(part))
		}
	}
	err = cmp.Or(err, packed.Close())
	return content.Bytes(), err
}

// decode fills in the version, even if another field has changed its type.
func (s *state) decode(lines *json.Decoder) error {
	if err := lines.Decode(s); err != nil {
		return err
	}
	for {
		var more stall.Memory
		if err := lines.Decode(&more); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		s.Stalls.Groups = append(s.Stalls.Groups, more.Groups...)
	}
}

// stateFile is the path of one cluster's state.
type stateFile string

func stateFileOf(folder, system, cluster string) stateFile {
	return stateFile(filepath.Join(folder, system+"-"+url.QueryEscape(cluster)+".json.gz"))
}

// read returns an error that wraps fs.ErrNotExist if there is no file.
func (f stateFile) read() (*state, error) {
	file, err := os.Open(string(f))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	var saved state
	err = saved.decode(json.NewDecoder(io.LimitReader(unpacked, maxStateBytes)))
	switch {
	case saved.Version > stateVersion:
		return nil, fmt.Errorf("a newer release wrote it: its version is %d, and this release reads %d", saved.Version, stateVersion)
	case err != nil:
		return nil, fmt.Errorf("it is damaged: %w", err)
	case saved.Version < 1:
		return nil, errors.New("it is no state file of poisonwatch")
	}
	return &saved, nil
}

// write replaces the file whole or not at all.
func (f stateFile) write(content []byte) error {
	folder, name := filepath.Dir(string(f)), filepath.Base(string(f))
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return err
	}
	temporary, err := os.CreateTemp(folder, name+temporarySuffix)
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name()) // fails once it has been renamed
	_, err = temporary.Write(content)
	if err := errors.Join(err, temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), string(f))
}

const temporarySuffix = ".tmp"

// removeLeftovers deletes what an exporter was writing when it was killed.
func (f stateFile) removeLeftovers() {
	entries, _ := os.ReadDir(filepath.Dir(string(f))) // a folder that cannot be read shows at the first save
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), filepath.Base(string(f))+temporarySuffix) {
			_ = os.Remove(filepath.Join(filepath.Dir(string(f)), entry.Name()))
		}
	}
}

// setAside keeps a file that cannot be used from being overwritten, and returns where it is now.
func (f stateFile) setAside() (string, error) {
	aside := string(f) + ".unused"
	return aside, os.Rename(string(f), aside)
}
