package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

// lockTimeout bounds the wait for another run, which may be suspended.
const lockTimeout = 2 * time.Minute

// sharedPath names a file about key that all runs share.
func sharedPath(stateDir, kind, key string) string {
	return filepath.Join(stateDir, "workspaces", kind+"-"+safefs.NameFor(key))
}

// withLock runs do while no other run holds the lock at path.
func withLock(ctx context.Context, path string, do func() error) error {
	waiting, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	err := locked(path, func(lock *flock.Flock) (bool, error) { return lock.TryLockContext(waiting, 5*time.Millisecond) }, do)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return advice.New("another parallel-cc has been changing this folder for over "+lockTimeout.String(),
			"If it is suspended, resume it or end it. Then try again.")
	}
	return err
}

// ifUnlocked is withLock, except that it does nothing where it would have to wait.
func ifUnlocked(path string, do func() error) error { return locked(path, (*flock.Flock).TryLock, do) }

func locked(path string, take func(*flock.Flock) (bool, error), do func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path)
	defer lock.Close()
	if taken, err := take(lock); !taken {
		return err
	}
	return do()
}
