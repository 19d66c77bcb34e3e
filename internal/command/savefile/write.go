package savefile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Writer adds records to a file. It never changes a byte that the file already has, and never follows a link.
type Writer struct {
	path    string
	file    *os.File
	out     *bufio.Writer
	records int
	// unmatched is how many bytes of an existing file have yet to be compared with what is added.
	unmatched int64
	created   bool
}

// Create makes a new file that only the user can read.
func Create(path string) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, existsError(path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot save: %w", err)
	}
	return &Writer{path: path, file: file, out: bufio.NewWriter(file), created: true}, nil
}

// CreateOrResume is Create for a command that may have been killed, and is now run again.
// It accepts an existing file that holds the start, or all, of the records that are then added.
func CreateOrResume(path string) (*Writer, error) {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return Create(path)
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot save: %w", err)
	}
	return &Writer{path: path, file: file, out: bufio.NewWriter(file), unmatched: info.Size()}, nil
}

// Rehearse returns a Writer that changes nothing, but refuses the files that CreateOrResume's would.
func Rehearse(path string) (*Writer, error) {
	w := &Writer{path: path, out: bufio.NewWriter(io.Discard)}
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		_, err = os.Stat(filepath.Dir(path))
	case err == nil && !info.Mode().IsRegular():
		return nil, existsError(path)
	case err == nil:
		w.unmatched = info.Size()
		w.file, err = os.Open(path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot save: %w", err)
	}
	return w, nil
}

func existsError(path string) error {
	return fmt.Errorf("%s already exists, and --save never overwrites: name a new file", path)
}

// Path is the file's name, as it was given.
func (w *Writer) Path() string { return w.path }

// Records is how many records have been added.
func (w *Writer) Records() int { return w.records }

// Add appends a record. It is not on disk until Sync.
func (w *Writer) Add(r Record) error {
	text, err := json.Marshal(toLine(r))
	if err != nil {
		return err
	}
	text = append(text, '\n')
	if w.unmatched > 0 {
		existing := make([]byte, min(w.unmatched, int64(len(text))))
		if _, err := io.ReadFull(w.file, existing); err != nil {
			return err
		}
		if !bytes.HasPrefix(text, existing) {
			return existsError(w.path)
		}
		w.unmatched -= int64(len(existing))
		text = text[len(existing):]
	}
	w.records++
	_, err = w.out.Write(text)
	return err
}

// Finish reports an existing file that holds more than was added.
func (w *Writer) Finish() error {
	if w.unmatched > 0 {
		return existsError(w.path)
	}
	return nil
}

// Sync returns once the records, and the file's name, would survive a power cut.
func (w *Writer) Sync() error {
	if err := errors.Join(w.out.Flush(), w.file.Sync()); err != nil || runtime.GOOS == "windows" {
		return err // Windows cannot sync a folder
	}
	folder, err := os.Open(filepath.Dir(w.path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// Close keeps the file.
func (w *Writer) Close() error {
	if w.file == nil {
		return nil
	}
	return w.file.Close()
}

// Discard closes the file, and removes it if this Writer made it.
func (w *Writer) Discard() error {
	if err := w.Close(); err != nil || !w.created {
		return err
	}
	return os.Remove(w.path)
}
