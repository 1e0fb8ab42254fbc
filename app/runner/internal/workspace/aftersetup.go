package workspace

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/git"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/gitstore"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// This file tells what the set-up commands wrote from the work that follows them.

// commitSetup commits the paths on standard input. `git add` would make a submodule of a repository that was cloned.
const commitSetup = `git update-index --add --remove --replace -z --stdin
git diff --cached --quiet || git commit -q --no-gpg-sign -m "Files written by the set-up commands"`

// AfterSetup implements run.ActiveCheckout.
func (c *Checkout) AfterSetup(ctx context.Context, box sandbox.Sandbox) error {
	if err := c.snapshot(ctx, box); err != nil || len(c.Result.Changed) == 0 {
		return err
	}
	c.SetupTree = c.Result.Tree
	c.Result.FromSetup, c.Result.OwnTree = c.Result.Changed, c.Base
	if err := c.save(); err != nil || !c.OnBranch {
		return err
	}
	// With these in a commit of their own, the command's `git add -A` does not take them into one of its.
	paths := slices.DeleteFunc(slices.Clone(c.Result.Changed), pathset.Of(c.Result.OffBranch...).Covers)
	if err := c.script(ctx, box, strings.NewReader(git.Join(paths)), nil, commitSetup); err != nil {
		return fmt.Errorf("git in the sandbox could not give them a commit of their own: %w", err)
	}
	return nil
}

// separateSetup fills in which of a result's changes are as the set-up commands left them.
func (c *Checkout) separateSetup(ctx context.Context, v *gitstore.Store, r *result) error {
	if c.SetupTree == "" {
		return nil
	}
	since, err := v.Diff(ctx, c.SetupTree, r.Tree)
	if err != nil {
		return err
	}
	all, err := v.Diff(ctx, c.Base, r.Tree)
	if err != nil {
		return err
	}
	touched := pathset.Of(gitstore.Paths(since)...)
	r.FromSetup = slices.DeleteFunc(slices.Clone(r.Changed), touched.Touches)
	r.OwnTree, err = v.Edit(ctx, c.Base, gitstore.Without(all, func(e gitstore.Entry) bool { return !touched.Touches(e.Path) }))
	return err
}
