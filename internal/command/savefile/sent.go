package savefile

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// sentName is the list of the records that were sent back from any file of its folder, so a file may be renamed, copied
// or joined to another. It has one Receipt a line, in hexadecimal. Later releases must go on reading it.
const sentName = ".poisonwatch-sent"

// Receipt stands for one record in one topic.
type Receipt [16]byte

// ReceiptOf takes the ID of the target, so that a trial on another cluster does not count.
func ReceiptOf(r Record, target snapshot.TopicID) Receipt {
	id := r.ID()
	sum := sha256.Sum256(append(id[:], target[:]...))
	return Receipt(sum[:])
}

// Sent is the list of sent records beside a saved file.
type Sent struct {
	// Path is where the list is kept.
	Path     string
	receipts map[Receipt]bool
	file     *lockedfile.File // nil unless it is locked
}

// SentBeside returns an empty list. Call Read or Lock to fill it.
func SentBeside(saved string) *Sent {
	return &Sent{Path: filepath.Join(filepath.Dir(saved), sentName), receipts: map[Receipt]bool{}}
}

// Read is for a dry run.
func (s *Sent) Read() error {
	file, err := os.Open(s.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	return s.load(file)
}

// Lock waits until no other run has the list, and reads it. The system frees the lock of a run that is killed.
func (s *Sent) Lock(ctx context.Context) error {
	if info, err := os.Lstat(s.Path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", s.Path)
	}
	var file *lockedfile.File
	opened := make(chan error, 1)
	go func() {
		var err error
		file, err = lockedfile.OpenFile(s.Path, os.O_RDWR|os.O_CREATE, 0o600)
		opened <- err
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-opened:
		if err != nil {
			return err
		}
	}
	s.file = file
	return s.load(file)
}

func (s *Sent) load(from io.Reader) error {
	lines := bufio.NewScanner(from)
	for lines.Scan() {
		// A power cut can leave half a line, whose record is then sent again.
		if receipt, err := hex.DecodeString(lines.Text()); err == nil && len(receipt) == len(Receipt{}) {
			s.receipts[Receipt(receipt)] = true
		}
	}
	return lines.Err()
}

// Has tells of earlier runs only.
func (s *Sent) Has(r Receipt) bool { return s.receipts[r] }

// Add does nothing unless the list is locked.
func (s *Sent) Add(receipts []Receipt) error {
	if s.file == nil || len(receipts) == 0 {
		return nil
	}
	var text []byte
	for _, r := range receipts {
		text = hex.AppendEncode(append(text, '\n'), r[:])
	}
	if _, err := s.file.Write(text); err != nil {
		return err
	}
	return s.file.Sync()
}

// Close frees the lock.
func (s *Sent) Close() {
	if s.file != nil {
		_ = s.file.Close() // Add has synced all
	}
}
