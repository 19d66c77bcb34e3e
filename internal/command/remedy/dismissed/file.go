package dismissed

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/poisonwatch/poisonwatch/internal/command/savefile"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// EachMessage calls visit once for each message, in the order of the lines, and stops at the first error.
func EachMessage(path string, visit func(Message) error) error {
	seen := map[string]bool{}
	return savefile.DecodeLines(path, messageLine.message, func(m Message, _ messageLine) error {
		if seen[m.ID] {
			return nil
		}
		seen[m.ID] = true
		return visit(m)
	})
}

// Receipt is stored in the list of sent records, so it must never change.
func (m Message) Receipt() savefile.Receipt {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", m.ID, m.Queue.VHost, m.Queue.Name))
	return savefile.Receipt(sum[:])
}

// MessageFile adds messages to a file. It may hold the only copy of those of an earlier run, so it changes no byte that is there.
type MessageFile struct{ file *lockedfile.File }

// CheckAppend changes nothing, and refuses the files that Append would.
func CheckAppend(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		_, err = os.Stat(filepath.Dir(path))
	case err == nil && !info.Mode().IsRegular():
		return fmt.Errorf("cannot save: %s is not a regular file", path)
	case err == nil:
		if err := EachMessage(path, func(Message) error { return nil }); err != nil {
			return fmt.Errorf("--save adds only to a file of dismissed messages, so name a new file: %w", err)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot save: %w", err)
	}
	return nil
}

// Append opens a file of messages, or makes one that only the user can read. Runs with the same file take turns.
func Append(path string) (*MessageFile, error) {
	file, err := lockedfile.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot save: %w", err)
	}
	if err := errors.Join(CheckAppend(path), savefile.SyncFolder(path)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &MessageFile{file}, nil
}

// Add returns once the messages would survive a power cut. If it fails, as on a full disk, it leaves no half line.
func (f *MessageFile) Add(queue snapshot.QueueID, deliveries []amqp.Delivery) error {
	var lines []byte
	for _, d := range deliveries {
		l, err := toMessageLine(Message{Delivery: d, Queue: queue, ID: rand.Text()})
		if err != nil {
			return err
		}
		encoded, err := json.Marshal(l)
		if err != nil {
			return err
		}
		lines = append(append(lines, encoded...), '\n')
	}
	before, err := f.file.Stat()
	if err != nil {
		return err
	}
	if _, err := f.file.Write(lines); err != nil {
		return errors.Join(err, f.file.Truncate(before.Size()))
	}
	return f.file.Sync()
}

// Close frees the file for the next run.
func (f *MessageFile) Close() { _ = f.file.Close() } // Add has synced all
