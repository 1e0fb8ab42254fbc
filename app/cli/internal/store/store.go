// Package store keeps each run in a folder of its own: one versioned record,
// replaced atomically, and a lock that is held while the run lives.
package store

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Store is the folder that holds all runs.
type Store struct{ dir string }

// New returns the store under a state folder. It does no I/O.
func New(stateDir string) Store { return Store{dir: filepath.Join(stateDir, "runs")} }

// Create makes a run's folder and takes its lock. It reads no other run.
func (s Store) Create() (*Held, error) {
	var id [6]byte
	_, _ = rand.Read(id[:])
	folder := s.Folder(sandbox.RunID(hex.EncodeToString(id[:])))
	err := os.Mkdir(folder.Dir, 0o700)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(folder.Dir, 0o700)
	}
	var held *Held
	if err == nil {
		held, err = folder.Hold()
	}
	if err != nil {
		return nil, advice.Wrap(err, "cannot record the run", "Make room in the state folder, or set PARALLEL_CC_HOME to one that you can write.")
	}
	return held, nil
}

// Folder returns the place of a run whose whole ID is known.
func (s Store) Folder(id sandbox.RunID) Folder {
	return Folder{ID: id, Dir: filepath.Join(s.dir, string(id))}
}

// Folders lists every run's folder, in no useful order.
func (s Store) Folders() ([]Folder, error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, advice.Wrap(err, "cannot read the runs", "Check the permissions of the state folder.")
	}
	var folders []Folder
	for _, entry := range entries {
		if entry.IsDir() {
			folders = append(folders, s.Folder(sandbox.RunID(entry.Name())))
		}
	}
	return folders, nil
}

// List returns the records, newest first, and an error for each that is damaged.
func (s Store) List() (records []run.Record, damaged []error, err error) {
	folders, err := s.Folders()
	records = make([]run.Record, 0, len(folders))
	for _, folder := range folders {
		record, err := folder.Load()
		switch {
		case err == nil:
			records = append(records, record)
		case !errors.Is(err, fs.ErrNotExist):
			damaged = append(damaged, err)
		}
	}
	slices.SortFunc(records, func(a, b run.Record) int { return b.StartedAt.Compare(a.StartedAt) })
	return records, damaged, err
}

// Find returns the run that a unique prefix of its ID, or "last", names.
func (s Store) Find(name string) (Folder, error) {
	const hint = "`parallel-cc list` shows the runs."
	if name == "last" {
		records, _, err := s.List()
		if err != nil {
			return Folder{}, err
		}
		if len(records) == 0 {
			return Folder{}, advice.New("there is no run yet", "Start one with `parallel-cc run`.")
		}
		return s.Folder(records[0].ID), nil
	}
	folders, err := s.Folders()
	if err != nil {
		return Folder{}, err
	}
	folders = slices.DeleteFunc(folders, func(f Folder) bool {
		return name == "" || !strings.HasPrefix(string(f.ID), strings.ToLower(name))
	})
	switch len(folders) {
	case 0:
		return Folder{}, advice.New(fmt.Sprintf("no run has the ID %q", name), hint)
	case 1:
		return folders[0], nil
	default:
		return Folder{}, advice.New(fmt.Sprintf("%d runs have an ID that starts with %q", len(folders), name), "Give more of it. "+hint)
	}
}
