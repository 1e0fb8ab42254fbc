//go:build unix

package native

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/parallel-cc/parallel-cc/core/hostfs"
)

// homeSlot is the folder that takes one sandbox's writes to its home. The caches
// in it stay for the next sandbox. Two overlays cannot share their upper folder,
// so sandboxes that run side by side take a slot each, and the lowest is reused first.
type homeSlot struct {
	dir  string
	lock *os.File
	use  slotUse
}

// slotUse is on disk for as long as a slot holds more than its caches.
type slotUse struct {
	// Sandbox is the folder of the sandbox that took the slot.
	Sandbox folder
	Layers  []layer
}

const slotUseFile = "use"

// slotsDir lies beside the cache folder, not in it: a sandbox can write there.
func slotsDir(cacheDir string, f folder) string {
	if cacheDir == "" {
		return filepath.Join(string(f), "homes")
	}
	return cacheDir + "-homes"
}

// takeSlot returns the first free slot in slots, holding nothing but caches.
func takeSlot(slots string, f folder) (*homeSlot, error) {
	for n := 0; ; n++ {
		s, err := lockSlot(filepath.Join(slots, strconv.Itoa(n)))
		if errors.Is(err, syscall.EWOULDBLOCK) {
			continue
		}
		if err != nil {
			return nil, err
		}
		// A sandbox outlives a killed holder by a moment, in which it could still write here.
		if s.use.Sandbox != "" && s.use.Sandbox.hasProcesses() {
			_ = s.lock.Close()
			continue
		}
		if err := errors.Join(s.reset(), os.Symlink(s.dir, f.slotLink())); err != nil {
			_ = s.lock.Close()
			return nil, err
		}
		s.use.Sandbox = f
		return s, nil
	}
}

func lockSlot(dir string) (*homeSlot, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	s := &homeSlot{dir: dir, lock: lock}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		err = s.readUse()
	}
	if err != nil {
		_ = lock.Close()
		return nil, err
	}
	return s, nil
}

// readUse empties a slot whose record is damaged: what is in it cannot be told from a cache.
func (s *homeSlot) readUse() error {
	record, err := os.ReadFile(filepath.Join(s.dir, slotUseFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && gob.NewDecoder(bytes.NewReader(record)).Decode(&s.use) == nil {
		return nil
	}
	s.use = slotUse{}
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		err = errors.Join(err, hostfs.RemoveAll(filepath.Join(s.dir, entry.Name())))
	}
	return err
}

// begin records the layers, and then makes them.
func (s *homeSlot) begin(layers []layer) error {
	s.use.Layers = layers
	var record bytes.Buffer
	if err := gob.NewEncoder(&record).Encode(s.use); err != nil {
		return err
	}
	err := os.WriteFile(filepath.Join(s.dir, slotUseFile), record.Bytes(), 0o600)
	for _, l := range layers {
		if err == nil {
			err = l.create()
		}
	}
	return err
}

// reset removes all but the caches.
func (s *homeSlot) reset() error {
	for _, l := range s.use.Layers {
		if err := l.reset(); err != nil {
			return err
		}
	}
	s.use.Layers = nil
	return os.RemoveAll(filepath.Join(s.dir, slotUseFile))
}

// discardedNotice is that of the home's layer. It is "" for a nil slot.
func (s *homeSlot) discardedNotice() string {
	if s == nil || len(s.use.Layers) == 0 {
		return ""
	}
	return s.use.Layers[0].discardedNotice()
}

// release resets the slot, and frees it. It does nothing for a nil slot.
func (s *homeSlot) release() error {
	if s == nil {
		return nil
	}
	defer s.lock.Close()
	return s.reset()
}

// releaseAbandonedSlot does for a sandbox whose holder was killed what its Destroy would have done.
func releaseAbandonedSlot(f folder) error {
	dir, err := os.Readlink(f.slotLink())
	if err != nil {
		return nil //nolint:nilerr // the sandbox took no slot
	}
	s, err := lockSlot(dir)
	switch {
	case errors.Is(err, syscall.EWOULDBLOCK):
		return nil // Whoever holds it resets it.
	case err != nil:
		return err
	case s.use.Sandbox != f:
		return s.lock.Close()
	}
	return s.release()
}
