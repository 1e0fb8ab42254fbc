package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/atomicfile"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostfs"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

const formatVersion = 1

type stored struct {
	FormatVersion int `json:"formatVersion"`
	run.Record
}

// Folder is one run's place on disk.
type Folder struct {
	ID  sandbox.RunID
	Dir string
}

func (f Folder) recordFile() string { return filepath.Join(f.Dir, "record.json") }
func (f Folder) lockFile() string   { return filepath.Join(f.Dir, "lock") }

// LogFile holds the run's output, if that is logged.
func (f Folder) LogFile() string { return filepath.Join(f.Dir, "output.log") }

// Load reads the record. A run that should be live but has no holder is
// Interrupted. Before the first save the error is fs.ErrNotExist.
func (f Folder) Load() (run.Record, error) {
	record, err := f.read()
	if err != nil || !record.Status.Live() || f.IsHeld() {
		return record, err
	}
	// The holder may have finished between the two looks.
	if record, err = f.read(); record.Status.Live() {
		record.Status = run.Interrupted
	}
	return record, err
}

func (f Folder) read() (run.Record, error) {
	var file stored
	data, err := os.ReadFile(f.recordFile())
	if errors.Is(err, fs.ErrNotExist) {
		return file.Record, advice.Wrap(err, fmt.Sprintf("run %s has no record", f.ID), "It has not started yet, or never did. `parallel-cc prune` removes it if so.")
	}
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if file.FormatVersion > formatVersion {
		return run.Record{}, advice.New(fmt.Sprintf("run %s was recorded by a later parallel-cc", f.ID), "Upgrade parallel-cc to open it.")
	}
	if err == nil && (file.FormatVersion < 1 || file.ID != f.ID || file.Status == "") {
		err = errors.New("it lacks its version, ID or status")
	}
	if err != nil {
		return run.Record{}, advice.Wrap(err, fmt.Sprintf("the record of run %s is damaged", f.ID),
			fmt.Sprintf("Take what you need from %s, then remove that folder.", f.Dir))
	}
	return file.Record, nil
}

// IsHeld reports whether some process holds the run.
func (f Folder) IsHeld() bool {
	lock := flock.New(f.lockFile(), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Hold takes the run's lock, waiting for it if need be.
func (f Folder) Hold() (*Held, error) {
	lock := flock.New(f.lockFile())
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	return &Held{Folder: f, lock: lock}, nil
}

// Held is a run whose lock this process has. It implements run.Store.
type Held struct {
	Folder
	lock *flock.Flock
}

// Save implements run.Store.
func (h *Held) Save(record run.Record) error {
	data, err := json.Marshal(stored{formatVersion, record})
	if err != nil {
		return err
	}
	return atomicfile.WritePrivate(h.recordFile(), append(data, '\n'))
}

// Release lets go of the lock.
func (h *Held) Release() { _ = h.lock.Close() }

// Remove deletes the run. The record goes first, so that no reader sees half of one.
func (h *Held) Remove() error {
	_ = os.Remove(h.recordFile())
	// Windows cannot remove an open file.
	h.Release()
	return hostfs.RemoveAll(h.Dir)
}
