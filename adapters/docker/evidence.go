package docker

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit"
	"github.com/parallel-cc/parallel-cc/adapters/guestkit/mounts"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

const sharingHint = "Use an engine on this machine. If it runs in a virtual machine, share that folder with it."

// verify looks from inside at each folder that was opened to the container. An
// engine elsewhere refuses a path that it lacks, but mounts its own folder of
// the same name without a word.
func (v *view) verify(ctx context.Context, t *guestkit.Client) error {
	for _, b := range v.binds {
		if _, _, nested := v.binds.around(b.target); b.ours || !b.isDir || below(b.target, ownPath) || nested && v.nearest(b.source).Over != mounts.Hide {
			continue
		}
		same, err := v.looksTheSame(ctx, t, b)
		if err != nil {
			return advice.Wrap(err, "cannot see "+b.source+" from the container", sharingHint)
		}
		if !same {
			return advice.New("the Docker engine cannot see this machine's files: its "+b.source+" is another folder", sharingHint)
		}
	}
	return nil
}

func (v *view) looksTheSame(ctx context.Context, t *guestkit.Client, b bind) (bool, error) {
	names := v.witnesses(b.source)
	for _, name := range names {
		_, err := t.Modified(ctx, path.Join(b.target, name))
		if errors.Is(err, fs.ErrNotExist) {
			// A neighbour may have just removed it.
			if exists(filepath.Join(b.source, name)) {
				return false, nil
			}
		} else if err != nil {
			return false, err
		}
	}
	if len(names) > 0 {
		return true, nil
	}

	// All that an empty folder has to show is its age. Shared folders round it.
	const slack = 2 * time.Second
	before, errBefore := os.Stat(b.source)
	seen, err := t.Modified(ctx, b.target)
	after, errAfter := os.Stat(b.source)
	if err := errors.Join(errBefore, err, errAfter); err != nil {
		return false, err
	}
	return seen.After(before.ModTime().Add(-slack)) && seen.Before(after.ModTime().Add(slack)), nil
}

// witnesses names a few entries of dir. A hidden one proves nothing, because
// the engine creates a mount point that it lacks.
func (v *view) witnesses(dir string) []string {
	file, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(3)
	return slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(v.plan.Mounts, func(m mounts.Mount) bool {
			return m.Access == mounts.Hide && policy.Within(m.Path, filepath.Join(dir, name))
		})
	})
}
