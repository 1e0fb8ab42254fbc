// Package access turns the user's path rules into the paths that a sandbox may see.
package access

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostfs/trail"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

// Host is where the rules apply. No path has a link in it.
type Host struct {
	Root, Home, StateDir string
	Environ              []string
}

// Plan is the user's rules, resolved. Its paths exist and have no link in them.
type Plan struct {
	// Rules have the links in their bases resolved.
	Rules policy.Filesystem
	// Writable are the user's grants outside the workspace.
	Writable []string
	// Notices name the rules that are without effect.
	Notices []string

	host                      Host
	copyDir                   string
	writable, readable        []string
	readOnly, denied, builtIn []string
	// hides says, for each path with a rule on reading, whether that rule is a deny.
	hides map[string]bool
}

// Grants resolves the rules that open paths, and refuses those that no run may have.
func Grants(rules policy.Filesystem, host Host) (*Plan, error) {
	p := &Plan{host: host}
	p.writable, p.Rules.AllowWrite = p.grant("allow_write", rules.AllowWrite)
	p.readable, p.Rules.AllowRead = p.grant("allow_read", rules.AllowRead)
	p.Writable = pathset.Select(p.writable, func(path string) bool { return !policy.Within(path, host.Root) })

	exposed := slices.Concat(p.writable, []string{host.Root})
	if trail.Within(host.StateDir, exposed) {
		// Reopened below a writable folder, it would be writable too.
		exposed = append(exposed, p.readable...)
	}
	for _, path := range exposed {
		if policy.Within(path, host.StateDir) {
			return nil, advice.New(fmt.Sprintf("%s holds the records and settings of parallel-cc, so no sandbox may write to it", pathset.Show(path)),
				"Use a folder outside "+pathset.Show(host.StateDir)+".")
		}
	}
	return p, nil
}

func (p *Plan) grant(kind string, rules []policy.PathRule) (paths []string, kept []policy.PathRule) {
	root := []string{p.host.Root}
	// An earlier run may have left a link in the workspace, to steer the grant.
	steered := func(t trail.Trail) bool { return !trail.Within(t.Path, root) && len(t.LinksIn(root)) > 0 }
	for _, rule := range rules {
		found, base := Expand(rule), trail.Follow(rule.Base)
		if !steered(base) {
			kept = append(kept, policy.PathRule{Base: base.Path, Glob: rule.Glob})
		}
		if len(found) == 0 && !trail.Within(base.Path, root) {
			p.notice("%s %s has no effect, as nothing is there; create it before the run", kind, rule.String())
		}
		for _, t := range found {
			if steered(t) {
				p.notice("%s does not follow the link %s out of the workspace; name its target instead", kind, t.LinksIn(root)[0].Path)
			} else {
				paths = append(paths, t.Path)
			}
		}
	}
	return paths, kept
}

// Resolve resolves all the rules, and adds the denies that always hold.
func Resolve(rules policy.Filesystem, host Host) (*Plan, error) {
	p, err := Grants(rules, host)
	if err != nil {
		return nil, err
	}
	p.Rules.DenyWrite, p.Rules.DenyRead = withRealBases(rules.DenyWrite), withRealBases(rules.DenyRead)
	p.readOnly, p.denied = Paths(p.Rules.DenyWrite), Paths(p.Rules.DenyRead)
	p.builtIn = append(credentialStores(host.Home, host.Environ), host.StateDir)
	if slices.Contains(p.denied, host.Root) && !slices.Contains(p.readable, host.Root) {
		return nil, advice.New("deny_read hides the whole workspace", "Name the files or folders in it that the command must not read.")
	}
	for _, path := range p.writable {
		if slices.Contains(p.denied, path) && !slices.Contains(p.readable, path) {
			p.notice("%s of %s has no effect, as deny_read hides it; add allow_read to reopen it", "allow_write", path)
		}
	}
	p.settle(nil)
	return p, nil
}

// settle decides each path that several rules name. Later ones here win.
func (p *Plan) settle(opened []string) {
	p.hides = map[string]bool{}
	for _, layer := range []struct {
		paths []string
		hide  bool
	}{{p.builtIn, true}, {opened, false}, {p.writable, false}, {p.denied, true}, {p.readable, false}, {[]string{p.host.Root}, false}} {
		for _, path := range layer.paths {
			p.hides[path] = layer.hide
		}
	}
}

// Hides reports whether path, which need not exist, may not be read.
func (p *Plan) Hides(path string) bool {
	for at := range upwards(path) {
		if hide, ruled := p.hides[at]; ruled {
			return hide
		}
		if Names(p.Rules.AllowRead, at) {
			return false
		}
		if Names(p.Rules.DenyRead, at) {
			return true
		}
	}
	return false
}

// Reading returns the paths with a rule that hides them, and those with one that opens them.
func (p *Plan) Reading() (hidden, open []string) {
	for path, hide := range p.hides {
		if hide {
			hidden = append(hidden, path)
		} else {
			open = append(open, path)
		}
	}
	return pathset.Sorted(hidden), pathset.Sorted(open)
}

// DenyWrite returns the rules, and the paths to which their links lead, as rules.
func (p *Plan) DenyWrite() []policy.PathRule {
	rules := slices.Clone(p.Rules.DenyWrite)
	for _, path := range p.readOnly {
		if !Names(p.Rules.DenyWrite, path) {
			rules = append(rules, policy.PathRule{Base: path})
		}
	}
	return rules
}

// Mirror makes the rules inside the workspace cover its private copy too, and
// takes the grants for writing away from the original.
func (p *Plan) Mirror(copyDir string) {
	p.copyDir = copyDir
	mirror := func(paths []string, rules []policy.PathRule) []string {
		var moved []policy.PathRule
		for _, path := range paths {
			rules = append(slices.Clip(rules), policy.PathRule{Base: path})
		}
		for _, rule := range rules {
			if policy.Within(rule.Base, p.host.Root) {
				moved = append(moved, policy.PathRule{Base: filepath.Join(copyDir, rule.Base[len(p.host.Root):]), Glob: rule.Glob})
			}
		}
		return pathset.Select(Paths(moved), func(path string) bool { return policy.Within(path, copyDir) })
	}
	if trail.Within(p.host.Root, p.readOnly) {
		p.readOnly = append(p.readOnly, copyDir)
	}
	p.writable = slices.Concat(p.Writable, mirror(p.writable, p.Rules.AllowWrite))
	p.readable = append(p.readable, mirror(p.readable, p.Rules.AllowRead)...)
	p.readOnly = append(p.readOnly, mirror(p.readOnly, p.Rules.DenyWrite)...)
	p.denied = append(p.denied, mirror(p.denied, p.Rules.DenyRead)...)
	p.builtIn = append(p.builtIn, mirror(p.builtIn, nil)...)
}

// Paths returns the resolved paths that the rules name now.
func Paths(rules []policy.PathRule) []string {
	var paths []string
	for _, rule := range rules {
		for _, t := range Expand(rule) {
			paths = append(paths, t.Path)
		}
	}
	return pathset.Sorted(paths)
}

func withRealBases(rules []policy.PathRule) []policy.PathRule {
	var resolved []policy.PathRule
	for _, rule := range rules {
		resolved = append(resolved, policy.PathRule{Base: trail.Follow(rule.Base).Path, Glob: rule.Glob})
	}
	return resolved
}

func (p *Plan) notice(format, kind, path string) {
	p.Notices = append(p.Notices, fmt.Sprintf(format, kind, pathset.Show(path)))
}
