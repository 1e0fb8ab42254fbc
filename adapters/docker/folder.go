package docker

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostfs"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// folder holds a sandbox's files on the host. It is made before the container
// and removed after it.
type folder string

const stateHint = "Check the free space and the permissions under the state folder, which PARALLEL_CC_HOME moves."

// folder is false for an ID that could name another place, as a container's label might.
func (p *Provider) folder(run sandbox.RunID) (folder, bool) {
	plain := run != "" && strings.Trim(string(run), "abcdefghijklmnopqrstuvwxyz0123456789") == ""
	return folder(filepath.Join(p.config.StateDir, string(run))), plain
}

func (f folder) path(elem ...string) string { return filepath.Join(string(f), filepath.Join(elem...)) }

// claim makes the folder, under a lock that lasts until the result is closed or the holder dies.
func (f folder) claim() (io.Closer, error) {
	err := os.MkdirAll(filepath.Dir(string(f)), 0o700)
	if err == nil {
		err = os.Mkdir(string(f), 0o700)
	}
	lock := flock.New(f.path("lock"))
	if err == nil {
		if err = lock.Lock(); err != nil {
			_ = f.remove()
		}
	}
	if err != nil {
		return nil, advice.Wrap(err, "cannot make the sandbox's folder", stateHint)
	}
	return lock, nil
}

// abandoned reports whether the folder was claimed by a holder that has since died.
func (f folder) abandoned() bool {
	lock := flock.New(f.path("lock"), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, _ := lock.TryRLock()
	return free
}

func (f folder) remove() error {
	if err := hostfs.RemoveAll(string(f)); err != nil {
		return advice.Wrap(err, "cannot remove the sandbox's folder", "Run `parallel-cc prune` to try again.")
	}
	return nil
}
