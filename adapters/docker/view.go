package docker

import (
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/mounts"
	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Paths in the container.
const (
	workspacePath = "/workspace"
	ownPath       = "/parallel-cc"
	homePath      = ownPath + "/home"
	cachePath     = ownPath + "/cache"
	coverPath     = ownPath + "/cover"
	pinsPath      = ownPath + "/pins"
)

// view is what a container sees of the host's files.
type view struct {
	// plan is what the engine mounts, and late is what a helper container adds.
	plan   mounts.Plan
	late   mounts.Late
	folder folder
	// cover is what takes a hidden file's place.
	cover string
	binds binds
	// workspace is where commands start.
	workspace string
	// atHostPaths means that each mount appears under its own name.
	atHostPaths bool
	// rebased is the host folder that appears as /workspace, if any does.
	rebased string
}

func newView(files sandbox.Files, f folder, cover string, mountsLate bool) *view {
	v := &view{plan: mounts.New(files, mounts.Hide), folder: f, cover: cover, workspace: workspacePath}
	root, home := files.Workspace, inside(files.Workspace)
	if mountsLate {
		// addOtherWorktrees must know which worktrees are hidden.
		v.plan, v.late = v.plan.Split(manyMounts, append(linkedWorktrees(v.plan), root)...)
	}

	// Grants outside the workspace and git's worktree records name host paths,
	// so with either, everything appears at its host path as well.
	v.atHostPaths = len(worktreeRecords(filepath.Join(root, ".git"))) > 0 ||
		slices.ContainsFunc(v.plan.Mounts, func(m mounts.Mount) bool { return !policy.Within(m.Path, root) })
	if v.atHostPaths {
		for _, m := range v.plan.Mounts {
			v.add(m, inside(m.Path))
		}
		if hasPointersLeaving(root) {
			v.workspace = home
		}
	}

	if slices.ContainsFunc(v.binds, func(b bind) bool { return b.target == workspacePath || below(b.target, workspacePath) }) {
		// The host has a /workspace of its own.
		v.workspace = home
	} else {
		v.rebased = root
		v.add(mounts.Mount{Path: root, Access: v.nearest(root).Access, IsDir: true}, workspacePath)
		for _, m := range v.plan.Mounts {
			if m.Path != root && policy.Within(m.Path, root) {
				v.add(m, rebase(m.Path, root, workspacePath))
			}
		}
	}
	v.addOtherWorktrees()
	v.addPins()
	return v
}

// nearest returns the mount that decides the access to a host path.
func (v *view) nearest(hostPath string) mounts.Mount {
	for _, m := range slices.Backward(v.plan.Mounts) {
		if policy.Within(hostPath, m.Path) {
			return m
		}
	}
	return mounts.Mount{Access: mounts.Hide}
}

// targets returns the paths in the container of a host path that one of the plan's mounts shows.
func (v *view) targets(hostPath string) []string {
	var targets []string
	if v.atHostPaths {
		targets = append(targets, inside(hostPath))
	}
	if policy.Within(hostPath, v.rebased) {
		targets = append(targets, rebase(hostPath, v.rebased, workspacePath))
	}
	return targets
}

// rebase returns where hostPath appears when its ancestor root is mounted at target.
func rebase(hostPath, root, target string) string {
	return path.Join(target, filepath.ToSlash(hostPath[len(root):]))
}

func (v *view) add(m mounts.Mount, target string) {
	b := bind{source: m.Path, target: target, readOnly: m.Access != mounts.Write, isDir: m.IsDir}
	switch {
	case m.Access == mounts.Hide && m.IsDir:
		// An empty read-only folder, unlike a tmpfs, makes a write fail rather than
		// vanish. Each has its own, for the mount points of what is reopened in it.
		b.ours, b.source = true, v.folder.path("hidden"+strconv.Itoa(len(v.binds)))
	case m.Access == mounts.Hide:
		b.source = v.cover
	}
	v.binds = append(v.binds, b)
}

// addPins makes each pin a mount point, but not where commands work: there,
// rename(2) across it would fail with EXDEV. A folder that is a mount point
// anywhere in the namespace cannot be renamed, so the pins go into a read-only
// second view of their tree, in which hidden paths stay hidden.
func (v *view) addPins() {
	views := map[string]string{}
	for _, pin := range v.plan.Pins {
		root := v.nearest(pin).Path
		if views[root] == "" {
			views[root] = path.Join(pinsPath, strconv.Itoa(len(views)))
			v.addPinView(root, views[root])
		}
		v.add(mounts.Mount{Path: pin, Access: mounts.Read, IsDir: true}, rebase(pin, root, views[root]))
	}
}

func (v *view) addPinView(root, target string) {
	v.add(mounts.Mount{Path: root, Access: mounts.Read, IsDir: true}, target)
	var covered []string
	for _, m := range v.plan.Mounts {
		if m.Access == mounts.Hide && policy.Within(m.Path, root) &&
			!slices.ContainsFunc(covered, func(dir string) bool { return policy.Within(m.Path, dir) }) {
			covered = append(covered, m.Path)
			v.add(m, rebase(m.Path, root, target))
		}
	}
}
