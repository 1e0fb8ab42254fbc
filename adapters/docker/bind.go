package docker

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

// bind makes a host path appear in the container.
type bind struct {
	source, target string
	readOnly       bool
	isDir          bool
	// ours marks a source in the sandbox's own folder. In any other, nothing may be created.
	ours bool
	// tmpfsBytes, if set, puts an empty tmpfs of that size at the target, in place of the source.
	tmpfsBytes int64
}

type binds []bind

// inside is where a host path appears under its own name. C:\src becomes /c/src.
func inside(hostPath string) string {
	volume := filepath.VolumeName(hostPath)
	rest := filepath.ToSlash(hostPath[len(volume):])
	if volume == "" {
		return rest
	}
	return "/" + strings.ToLower(strings.Trim(filepath.ToSlash(volume), "/:")) + rest
}

// below reports whether a path in the container lies strictly under dir.
func below(target, dir string) bool {
	return len(target) > len(dir) && target[len(dir)] == '/' && strings.HasPrefix(target, dir)
}

func (all binds) at(target string) bool {
	for _, b := range all {
		if b.target == target {
			return true
		}
	}
	return false
}

// around returns the bind in which target lies, and target's place on the host.
func (all binds) around(target string) (parent bind, hostPath string, ok bool) {
	for _, b := range all {
		if below(target, b.target) && len(b.target) > len(parent.target) {
			parent, ok = b, true
		}
	}
	return parent, filepath.Join(parent.source, filepath.FromSlash(target[len(parent.target):])), ok
}

// prepare makes our sources, and the mount points in them. Left to the engine,
// those would belong to root, or fail in a read-only folder.
func (all binds) prepare() error {
	for _, b := range all {
		var err error
		if b.ours {
			err = touch(b.source, b.isDir)
		}
		if parent, point, nested := all.around(b.target); nested && parent.ours && err == nil {
			err = touch(point, b.isDir)
		}
		if err != nil {
			return advice.Wrap(err, "cannot prepare the sandbox's folder", stateHint)
		}
		if err := all.checkNoPlaceholder(b.target); err != nil {
			return err
		}
	}
	return nil
}

// checkNoPlaceholder refuses a mount point that the engine would create in a folder of the user's.
func (all binds) checkNoPlaceholder(target string) error {
	if parent, point, nested := all.around(target); nested && !parent.ours && !exists(point) {
		return advice.New(fmt.Sprintf("a mount at %s would create %s", target, point), "Open a narrower path than "+parent.source+".")
	}
	return nil
}

func touch(path string, isDir bool) error {
	if exists(path) {
		return nil
	}
	if isDir {
		return os.MkdirAll(path, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o644)
}
