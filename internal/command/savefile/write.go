package savefile

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
)

// Writer collects records in a draft of its own, which Keep gives the file's name. Another run may rely on whatever
// has that name, so a Writer never removes the file, never changes a byte that it has, and never follows a link.
type Writer struct {
	path string
	// draft is nil in a rehearsal.
	draft   *os.File
	out     *bufio.Writer
	records int
	kept    bool
	// existing is the file that had the name already. unmatched is how many of its bytes have yet to be compared with what is added.
	existing  *os.File
	unmatched int64
}

// Create begins a new file that only the user can read.
func Create(path string) (*Writer, error) {
	if _, err := os.Lstat(path); err == nil {
		return nil, existsError(path)
	}
	return CreateOrResume(path)
}

// CreateOrResume is Create for a command that may be run again.
// It accepts an existing file that holds the start, or all, of the records that are then added.
func CreateOrResume(path string) (*Writer, error) {
	w, err := Rehearse(path)
	if err != nil {
		return nil, err
	}
	if w.draft, err = os.CreateTemp(filepath.Dir(path), ".poisonwatch-draft-"); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot save %s: %w", path, err), w.Close())
	}
	w.out.Reset(w.draft)
	return w, nil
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
		w.existing, err = os.Open(path)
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

// Kept reports whether the records are in the file.
func (w *Writer) Kept() bool { return w.kept }

// Add appends a record to the draft.
func (w *Writer) Add(r Record) error {
	text, err := json.Marshal(toLine(r))
	if err != nil {
		return err
	}
	text = append(text, '\n')
	if w.unmatched > 0 {
		existing := make([]byte, min(w.unmatched, int64(len(text))))
		if _, err := io.ReadFull(w.existing, existing); err != nil {
			return err
		}
		if !bytes.HasPrefix(text, existing) {
			return existsError(w.path)
		}
		w.unmatched -= int64(len(existing))
	}
	w.records++
	_, err = w.out.Write(text)
	return err
}

// Finish reports an existing file that holds more than was added, and puts the draft on disk, so that Keep is quick.
func (w *Writer) Finish() error {
	switch {
	case w.unmatched > 0:
		return existsError(w.path)
	case w.draft == nil:
		return nil
	default:
		return errors.Join(w.out.Flush(), w.draft.Sync())
	}
}

// Keep returns once the file holds exactly the records, and would survive a power cut.
func (w *Writer) Keep() error {
	if w.kept {
		return nil
	}
	if err := w.Finish(); err != nil {
		return err
	}
	// Unlike a rename, a link replaces nothing.
	if os.Link(w.draft.Name(), w.path) != nil {
		if err := w.complete(); err != nil {
			return err
		}
	}
	err := SyncFolder(w.path)
	w.kept = err == nil
	return err
}

// complete appends what the file lacks of the draft. Another run may have made it in the meantime.
func (w *Writer) complete() error {
	if info, err := os.Lstat(w.path); err == nil && !info.Mode().IsRegular() {
		return existsError(w.path)
	}
	file, err := os.OpenFile(w.path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := w.commonStart(file)
	if err != nil {
		return err
	}
	if _, err := io.Copy(file, from(w.draft, size)); err != nil {
		return err
	}
	if _, err := w.commonStart(file); err != nil { // in case that run was writing too
		return err
	}
	return file.Sync()
}

// commonStart returns the size of a file that holds the start of the draft, and an error for any other.
func (w *Writer) commonStart(file *os.File) (int64, error) {
	theirs, ours := sha256.New(), sha256.New()
	size, err := io.Copy(theirs, from(file, 0))
	if err == nil {
		_, err = io.Copy(ours, io.LimitReader(from(w.draft, 0), size))
	}
	if err == nil && !bytes.Equal(theirs.Sum(nil), ours.Sum(nil)) {
		err = existsError(w.path)
	}
	return size, err
}

func from(file *os.File, offset int64) io.Reader {
	return io.NewSectionReader(file, offset, math.MaxInt64-offset)
}

// SyncFolder puts a file's name on disk.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// Close removes the draft. Without Keep, it leaves no file behind.
func (w *Writer) Close() (err error) {
	if w.existing != nil {
		err = w.existing.Close()
	}
	if w.draft != nil {
		err = errors.Join(err, w.draft.Close(), os.Remove(w.draft.Name()))
	}
	return err
}
