package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/access"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/git"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/vault"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostfs"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Checkout implements run.Checkout, and gives access to a run's stored work.
type Checkout struct {
	state
	dir     string
	environ []string
	notify  func(line string)

	// files and setup are known only to the process that prepared the run.
	files sandbox.Files
	setup gitSetup

	// spare keeps Collect from merging into the user's folder.
	spare bool

	found  *git.Git
	opened *vault.Vault
}

// Local reports whether the run's files are on this machine.
func (c *Checkout) Local() bool { return !c.Remote }

// SpareFolder makes Collect leave the user's folder alone, and report the work
// for it as undelivered. Branches are still made.
func (c *Checkout) SpareFolder() { c.spare = true }

// Orphaned reports whether the user's folder or repository has gone. The stored
// work builds on its objects, so the work can then no longer be stored.
func (c *Checkout) Orphaned() bool {
	_, err := os.Stat(cmp.Or(c.Repo.CommonDir, c.Repo.Root))
	return !c.inPlace() && errors.Is(err, fs.ErrNotExist)
}

// CopyDir is the private copy of a local run on a branch.
func (c *Checkout) CopyDir() string { return c.path(copyDir) }

// Files implements run.Checkout.
func (c *Checkout) Files() sandbox.Files { return c.files }

func (c *Checkout) inPlace() bool { return !c.Remote && !c.OnBranch }

// workDir is the host folder in which a local sandbox works.
func (c *Checkout) workDir() string {
	if c.inPlace() {
		return c.Repo.Root
	}
	return c.path(copyDir)
}

func (c *Checkout) hostGit() (git.Git, error) {
	if c.found == nil {
		found, err := git.Find(c.environ, append([]string{c.StateDir}, c.Writable...))
		if err != nil {
			return found, err
		}
		c.found = &found
	}
	return *c.found, nil
}

// userGit runs in the user's repository. It is for commands that read no working file.
func (c *Checkout) userGit() (git.Git, error) {
	host, err := c.hostGit()
	return host.At(c.Repo.GitDir, c.Repo.CommonDir).Inert(), err
}

func (c *Checkout) openVault() (*vault.Vault, error) {
	if c.opened != nil {
		return c.opened, nil
	}
	host, err := c.hostGit()
	if err != nil {
		return nil, err
	}
	v, err := vault.Open(c.path(vaultDir), host, c.Vault)
	if err == nil {
		c.opened = v
	}
	return v, err
}

func (c *Checkout) released() bool {
	_, err := os.Lstat(c.path(releasedFile))
	return err == nil
}

// Snapshot implements run.Checkout. After Release, and for a remote run without
// its sandbox, it reports the snapshot that is stored.
func (c *Checkout) Snapshot(ctx context.Context, box sandbox.Sandbox) (run.Outcome, error) {
	if err := c.snapshot(ctx, box); err != nil {
		return run.Outcome{}, c.retryLater(err, "cannot store the run's work")
	}
	return c.outcome(), nil
}

func (c *Checkout) outcome() run.Outcome {
	return run.Outcome{ChangedFiles: c.Result.Changed, Warnings: slices.Concat(c.Alerts, c.Result.Warnings)}
}

func (c *Checkout) retryLater(err error, what string) error {
	if c.Orphaned() {
		return advice.New(pathset.Show(cmp.Or(c.Repo.CommonDir, c.Repo.Root))+" no longer exists",
			fmt.Sprintf("Put it back and run `parallel-cc kill %[1]s`, or rescue all the run's files with `parallel-cc download %[1]s --output DIR`.", c.Run))
	}
	return advice.Wrap(err, what, fmt.Sprintf("Mend the cause, such as a full disk, then try again with `parallel-cc kill %s`.", c.Run))
}

// Collect implements run.Checkout.
func (c *Checkout) Collect(ctx context.Context, box sandbox.Sandbox) (run.Outcome, error) {
	c.inspect(ctx)
	if c.inPlace() {
		// The work is in the folder already, so only the record of it can fail.
		if err := c.snapshot(ctx, nil); err != nil {
			out := c.outcome()
			out.Warnings = append(out.Warnings, "the changes could not be listed: "+git.OneLine(err.Error()))
			return out, ctx.Err()
		}
		return c.outcome(), nil
	}
	out, err := c.Snapshot(ctx, box)
	if err != nil {
		return c.outcome(), err
	}
	if err := c.publish(ctx, &out); err != nil {
		return out, c.retryLater(err, "the run's work is stored, but its branch could not be made")
	}
	if !c.OnBranch {
		if err := c.bringHome(ctx, &out); err != nil {
			return out, c.retryLater(err, "the run's work is stored, but could not be put into the folder")
		}
	}
	return out, nil
}

// Release implements run.Checkout.
func (c *Checkout) Release(ctx context.Context) error {
	// A command may have run on since Collect, or there may have been no Collect.
	for _, line := range c.inspect(ctx) {
		c.notify(line)
	}
	err := errors.Join(c.reveal(ctx), c.undoDelivery(ctx))
	// Without the mark, a later Collect would take a half-removed copy for the work.
	if markErr := os.WriteFile(c.path(releasedFile), nil, 0o600); markErr != nil {
		err = errors.Join(err, markErr)
	} else if c.Tracked || c.opened != nil {
		err = errors.Join(err, hostfs.RemoveAll(c.path(copyDir)), vault.Tidy(c.path(vaultDir)))
	}
	if _, gone := os.Lstat(c.dir); err != nil && gone == nil {
		return c.retryLater(err, "cannot clean up after the run")
	}
	return nil
}

// inspect disarms and reports what a local sandbox did to protected and
// write-denied files. It returns the lines that are new.
func (c *Checkout) inspect(ctx context.Context) []string {
	if c.Remote || c.released() {
		return nil
	}
	lines := c.Watch.Disarm(c.gitlinks(ctx))
	for _, path := range access.Appeared(ctx, c.DenyWrite, c.Watch.Areas, c.Denied) {
		lines = append(lines, pathset.Show(path)+" appeared during the run, although deny_write names it")
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return slices.Contains(c.Alerts, line) })
	if len(lines) > 0 {
		c.Alerts = append(c.Alerts, lines...)
		// If this fails, they are still reported by this process.
		_ = c.save()
	}
	return lines
}
