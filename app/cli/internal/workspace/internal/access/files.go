package access

import (
	"path/filepath"
	"slices"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/core/hostfs/trail"
	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Files joins the user's rules with what the run itself needs. Each path
// costs a mount, so those that change nothing are left out.
func (p *Plan) Files(needs sandbox.Files) sandbox.Files {
	p.settle(slices.Concat(needs.Writable, needs.Readable, []string{needs.Workspace}))
	writable := p.open(slices.Concat(p.writable, needs.Writable))
	areas := append([]string{needs.Workspace}, writable...)
	files := sandbox.Files{Workspace: needs.Workspace}

	for path, hide := range p.hides {
		if hide && !p.hiddenAbove(path, needs.Workspace) {
			files.Hidden = append(files.Hidden, path)
		}
	}
	slices.Sort(files.Hidden)
	// A grant adds something if it is the outermost of its kind, or reopens what is hidden.
	adds := func(others []string) func(string) bool {
		return func(path string) bool {
			return path != needs.Workspace && (!below(path, others) || p.hiddenAbove(path, needs.Workspace))
		}
	}
	files.Writable = pathset.Select(writable, adds(areas))
	readable := slices.DeleteFunc(p.open(slices.Concat(p.readable, needs.Readable)), func(path string) bool {
		return slices.Contains(writable, path)
	})
	files.Readable = pathset.Select(readable, adds(slices.Concat(areas, readable)))
	files.ReadOnly = p.readOnlyIn(areas, slices.Concat(p.readOnly, needs.ReadOnly))

	for _, path := range p.writable {
		if trail.Within(path, files.ReadOnly) {
			p.notice("%s of %s has no effect, as it is protected or write-denied", "allow_write", path)
		}
	}
	for _, rule := range p.Rules.DenyWrite {
		if trail.Within(rule.Base, areas) && !slices.ContainsFunc(p.readOnly, func(path string) bool { return Covers([]policy.PathRule{rule}, path) }) {
			p.notice("%s %s matches nothing yet, so it cannot be blocked; the run reports it if it appears", "deny_write", rule.String())
		}
	}
	return files
}

// open returns those grants that no deny overrides.
func (p *Plan) open(grants []string) []string {
	return pathset.Select(pathset.Sorted(grants), func(path string) bool { return !p.hides[path] })
}

// hiddenAbove reports whether the nearest rule above path is a deny.
func (p *Plan) hiddenAbove(path, workspace string) bool {
	for at := range upwards(filepath.Dir(path)) {
		// With a private copy, the original is no grant.
		if hide, ruled := p.hides[at]; ruled && at != path && (at != p.host.Root || at == workspace) {
			return hide
		}
	}
	return false
}

// readOnlyIn returns the fewest paths that keep all of denied from being written through areas.
func (p *Plan) readOnlyIn(areas, denied []string) []string {
	var candidates []string
	for _, path := range denied {
		if trail.Within(path, areas) && !p.Hides(path) {
			candidates = append(candidates, path)
		}
	}
	for _, grant := range slices.Concat(areas, p.readable) {
		// A private copy takes the denies of the original, and not those of the place where it lies.
		if !policy.Within(grant, p.copyDir) && trail.Within(grant, areas) && trail.Within(grant, denied) {
			candidates = append(candidates, grant)
		}
	}
	listed := map[string]bool{}
	return pathset.Select(pathset.Sorted(candidates), func(path string) bool {
		for at := range upwards(path) {
			if listed[at] {
				return false
			}
		}
		listed[path] = true
		return true
	})
}

func below(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return dir != path && policy.Within(path, dir) })
}
