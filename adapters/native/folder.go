//go:build unix

package native

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostfs"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// folder is a sandbox's place on disk. Only its scratch part is seen inside.
type folder string

func (p *Provider) folder(run sandbox.RunID) folder {
	return folder(filepath.Join(p.config.StateDir, string(run)))
}

func (f folder) id() string          { return Name + "-" + filepath.Base(string(f)) }
func (f folder) scratch() string     { return filepath.Join(string(f), "tmp") }
func (f folder) groupFile() string   { return filepath.Join(string(f), "group") }
func (f folder) mountList() string   { return filepath.Join(string(f), "mounts") }
func (f folder) preludeList() string { return filepath.Join(string(f), "prelude") }
func (f folder) emptyFile() string   { return filepath.Join(string(f), "empty") }
func (f folder) slotLink() string    { return filepath.Join(string(f), "slot") }
func (f folder) cgroupFile() string  { return filepath.Join(string(f), "cgroups") }

// recordCgroups lets another process remove them, should the holder and its watchdog both be killed.
func (f folder) recordCgroups(dirs []string) error {
	return os.WriteFile(f.cgroupFile(), []byte(strings.Join(dirs, "\n")), 0o600)
}

func (f folder) cgroups() []string {
	record, _ := os.ReadFile(f.cgroupFile())
	// A record that was cut short could name the cgroup above.
	return slices.DeleteFunc(strings.Split(string(record), "\n"), func(dir string) bool {
		return !strings.HasPrefix(filepath.Base(dir), cgroupPrefix)
	})
}

// lock records the engine's process group, under a lock that lasts until the
// result is closed or the holder dies.
func (f folder) lock(group int) (io.Closer, error) {
	file, err := os.OpenFile(f.groupFile(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err == nil {
		_, err = fmt.Fprintln(file, group)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// unlock undoes lock for an engine that did not start, so that another can.
func (f folder) unlock(lock io.Closer) {
	_ = os.Remove(f.groupFile())
	_ = lock.Close()
}

// liveGroup returns the engine's process group while its holder lives. After
// that the engine stops by itself, and the number may be another program's.
func (f folder) liveGroup() (group int, ok bool) {
	file, err := os.Open(f.groupFile())
	if err != nil {
		return 0, false
	}
	defer file.Close()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
		return 0, false
	}
	_, err = fmt.Fscan(file, &group)
	return group, err == nil && group > 1 && syscall.Kill(-group, 0) == nil
}

// hasProcesses reports whether the engine's process group may still exist, even after its holder has died.
func (f folder) hasProcesses() bool {
	group, err := strconv.Atoi(strings.TrimSpace(readFile(string(f), filepath.Base(f.groupFile()))))
	return err == nil && group > 1 && syscall.Kill(-group, 0) == nil
}

// remove keeps the folder for as long as a cgroup that it records is left.
func (f folder) remove() error {
	if err := removeCgroups(f.cgroups()); err != nil {
		return advice.Wrap(err, "a process of the sandbox has not ended yet", "Run `parallel-cc prune` to try again.")
	}
	if err := hostfs.RemoveAll(string(f)); err != nil {
		return advice.Wrap(err, "cannot remove the sandbox's folder", "Run `parallel-cc prune` to try again.")
	}
	return nil
}
