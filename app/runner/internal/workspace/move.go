package workspace

import (
	"os"
	"path/filepath"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/gitstore"
	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// borrowedDir holds a second path for each object folder that a moved copy would cover.
const borrowedDir = "borrowed"

// offerMove lets a provider show the private copy at the checkout's own path.
// borrowed are the folders whose objects the copy reads.
func (p *preparation) offerMove(borrowed []string) {
	p.files.Original = p.Repo.Root
	for _, dir := range borrowed {
		if policy.Within(dir, p.Repo.Root) {
			p.files.Borrowed = append(p.files.Borrowed, sandbox.Alias{Source: dir, Target: p.secondPath(dir)})
		}
	}
}

// secondPath keeps a folder's place among the others, as Git LFS looks for its objects beside git's.
func (c *Checkout) secondPath(dir string) string {
	return filepath.Join(c.path(borrowedDir), dir[len(c.Repo.Root):])
}

// followMove points the copy's repositories at the second paths, if the provider has moved the copy.
func (c *Checkout) followMove(box sandbox.Info) error {
	if c.files.Original == "" || box.Workspace != c.files.Original {
		return nil
	}
	// With this link, git on the host can read the copy too.
	if err := os.Symlink(c.Repo.Root, c.path(borrowedDir)); err != nil {
		return err
	}
	for _, dir := range append([]string{"."}, c.Submodules...) {
		err := gitstore.MoveAlternates(filepath.Join(c.workDir(), dir), func(objects string) string {
			if policy.Within(objects, c.Repo.Root) {
				return c.secondPath(objects)
			}
			return objects
		})
		if err != nil {
			return err
		}
	}
	return nil
}
