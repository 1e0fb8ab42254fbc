package workspace

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/progress"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/access"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/filecopy"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/gitstore"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/remote"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

// This file takes the chosen ignored files into a copy, and keeps them from coming back.

// carryIntoCopy copies the ignored files into the private copy, which has its tracked files already.
func (p *preparation) carryIntoCopy(ctx context.Context) error {
	err := p.carry(func(source *os.Root) ([]string, error) {
		if p.opts.Notify != nil {
			defer progress.Step("copying ignored files, which --ignored none leaves out", p.opts.Notify)()
		}
		dest, err := os.OpenRoot(p.workDir())
		if err != nil {
			return nil, err
		}
		defer dest.Close()
		return filecopy.Copy(ctx, source, dest, p.ignored.folders)
	})
	if err != nil && ctx.Err() == nil {
		return advice.Wrap(err, "cannot copy the ignored files", "Make room in the state folder, or leave them out with --ignored none.")
	}
	return err
}

// carryToRemote sends the ignored files to a remote sandbox, which has its tracked files already.
func (c *Checkout) carryToRemote(ctx context.Context, peer remote.Peer) error {
	return c.carry(func(source *os.Root) (missed []string, err error) {
		err = peer.Extract(ctx, func(w io.Writer) (err error) {
			missed, err = filecopy.WriteTar(ctx, source, c.ignored.folders, w)
			return err
		})
		return missed, err
	})
}

func (c *Checkout) carry(transfer func(source *os.Root) (missed []string, err error)) error {
	if len(c.ignored.folders) > 0 {
		source, err := os.OpenRoot(c.Repo.Root)
		if err != nil {
			return err
		}
		defer source.Close()
		missed, err := transfer(source)
		if err != nil {
			return err
		}
		c.ignored.left[leftUnreadable] = append(c.ignored.left[leftUnreadable], missed...)
	}
	if line := c.ignored.notice(); line != "" {
		c.notify(line)
	}
	// The list is large, and the run may be long.
	c.ignored = ignoredFiles{}
	return nil
}

// carriedRules keeps git in the sandbox ignoring the carried files, whatever becomes of a .gitignore.
func (c *Checkout) carriedRules() string {
	// git tries each rule on each file, so thousands of object files must not get one each.
	const most = 1000
	rank := func(path string) int {
		if access.LooksLikeCredential(path) {
			return -1
		}
		return strings.Count(path, "/")
	}
	paths := slices.SortedStableFunc(slices.Values(c.Carried), func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	return mask{Hidden: paths[:min(len(paths), most)]}.ignoreRules()
}

// skipCarried passes over untracked files that came from the checkout. One that
// the command made beside them is its work, unless it is ignored.
func (c *Checkout) skipCarried() gitstore.Skip {
	carried := pathset.Of(c.Carried...)
	return func(path string, tracked bool) bool {
		if tracked || !carried.Covers(path) {
			return false
		}
		_, err := os.Lstat(filepath.Join(c.Repo.Root, path))
		return err == nil
	}
}
