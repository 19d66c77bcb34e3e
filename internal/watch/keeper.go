package watch

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// saveEvery is the longest time between two saves, in polls: a minute by default.
const saveEvery = 4

// keeper reads one cluster's state at the start, and writes it to the disk beside the polls.
type keeper struct {
	file   stateFile
	logger *slog.Logger

	// due holds the newest state that is not written yet, and writing is done once it is closed and empty.
	due     chan []byte
	writing sync.WaitGroup
	// failure is why the last save failed, or empty.
	failure atomic.Pointer[string]
}

func newKeeper(file stateFile, logger *slog.Logger) *keeper {
	k := &keeper{file: file, logger: logger.With("file", string(file)), due: make(chan []byte, 1)}
	k.failure.Store(new(""))
	k.writing.Go(func() {
		for content := range k.due {
			k.noteSave(k.file.write(content))
		}
	})
	return k
}

// load returns nil if there is no state to go by.
func (k *keeper) load(system, cluster string, now time.Time) *state {
	k.file.removeLeftovers()
	saved, err := k.file.read()
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		k.logger.Info("No saved state; habits are learned from now on")
	case err != nil:
		k.refuse(err.Error())
	case saved.System != system || saved.Cluster != cluster:
		k.refuse("it is of another cluster")
	case now.Sub(saved.SavedAt) > maxStateAge:
		k.refuse("it is over a month old")
	default:
		k.logger.Info("Read the saved state", "saved_at", saved.SavedAt, "open_findings", len(saved.Findings.Open))
		return saved
	}
	return nil
}

func (k *keeper) refuse(why string) {
	if aside, err := k.file.setAside(); err != nil {
		k.logger.Warn("The saved state is left aside, and cannot be renamed", "cause", why, "err", err)
	} else {
		k.logger.Warn("The saved state is left aside", "cause", why, "renamed_to", aside)
	}
}

// save never waits for the disk: a state that has not been written yet gives way to the newer one.
func (k *keeper) save(saved *state) {
	content, err := saved.pack()
	if err != nil {
		k.noteSave(err)
		return
	}
	select {
	case <-k.due:
	default:
	}
	k.due <- content
}

func (k *keeper) noteSave(err error) {
	var failure string
	if err != nil {
		// The temporary file's name differs at each try.
		cause := err
		for errors.Unwrap(cause) != nil {
			cause = errors.Unwrap(cause)
		}
		failure = fmt.Sprintf("%s cannot be written: %v", k.file, cause)
	}
	switch before := *k.failure.Swap(&failure); {
	case before == "" && err != nil:
		k.logger.Warn("The state is not saved, so a restart would forget habits and incidents", "err", err, "fix", "give --storage.path a folder that the exporter may write")
	case before != "" && err == nil:
		k.logger.Info("The state is saved again")
	}
}

// close returns once the last state has been written.
func (k *keeper) close() {
	close(k.due)
	k.writing.Wait()
}
