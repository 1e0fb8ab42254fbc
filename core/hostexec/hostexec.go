// Package hostexec finds the programs that parallel-cc runs on the host, so that
// none is ever taken from a folder that a sandbox can write.
package hostexec

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Find returns the absolute path of the program name on pathList. It passes
// over relative entries, and over anything that is, or is reached through a
// link that is, within a writable folder. The error wraps exec.ErrNotFound.
func Find(name, pathList string, writable []string) (string, error) {
	unsafe := withRealPaths(writable)
	for _, dir := range filepath.SplitList(pathList) {
		if !filepath.IsAbs(dir) {
			continue
		}
		program, err := exec.LookPath(filepath.Join(dir, name))
		if err == nil && !passesThrough(program, unsafe) {
			return program, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

// SafePath returns pathList without the entries that Find passes over. It is
// the PATH for host programs, which start helpers of their own.
func SafePath(pathList string, writable []string) string {
	unsafe := withRealPaths(writable)
	dirs := slices.DeleteFunc(filepath.SplitList(pathList), func(dir string) bool {
		return !filepath.IsAbs(dir) || passesThrough(dir, unsafe)
	})
	if len(dirs) == 0 {
		// To a shell, an empty PATH means the current folder.
		return os.DevNull
	}
	return strings.Join(dirs, string(os.PathListSeparator))
}

func withRealPaths(dirs []string) []string {
	all := slices.Clone(dirs)
	for _, dir := range dirs {
		if target, err := filepath.EvalSymlinks(dir); err == nil && target != dir {
			all = append(all, target)
		}
	}
	return all
}

// maxLinks is where Linux, too, gives up on a chain of links.
const maxLinks = 40

// passesThrough reports whether any step of resolving path lies within one of
// dirs. The final target alone is not enough: a link on the way can be repointed.
func passesThrough(path string, dirs []string) bool {
	const separator = string(filepath.Separator)
	at, rest := splitRoot(path)
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, separator)
		next := filepath.Join(at, name)
		if slices.ContainsFunc(dirs, func(dir string) bool { return within(next, dir) }) {
			return true
		}
		target, err := os.Readlink(next)
		if err != nil {
			at = next
			continue
		}
		if links++; links > maxLinks {
			return true
		}
		if filepath.IsAbs(target) {
			at, target = splitRoot(target)
		}
		rest = target + separator + rest
	}
	return false
}

func splitRoot(path string) (root, rest string) {
	volume := filepath.VolumeName(path)
	return volume + string(filepath.Separator), filepath.FromSlash(path[len(volume):])
}

func within(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}
