package mounts

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/wire"
)

// TooManyHint is the remedy where the late mounts cannot be made, and the engine cannot take them either.
const TooManyHint = "Name the folders that hold those files, in place of a pattern that matches each one."

// A provider has the guest program make the late mounts in one of two ways.
const (
	// ThenExecArg, followed by a command, makes the program read the encoded list from
	// descriptor 3, mount it, drop the capabilities for that, and become the command.
	ThenExecArg = wire.MountThenExecArg
	// InSandboxArg is for a privileged second container that shares the sandbox's processes. The
	// program reads the list at ListPath, mounts it in the namespace of process 1, and prints Done.
	InSandboxArg = wire.MountInSandboxArg
	ListPath     = wire.MountList
	Done         = wire.Mounted
)

// Late is the part of a plan that the guest program mounts, after the engine has made the rest.
type Late struct {
	mounts []Mount
	// pins are listed, parents first, under the writable mount that holds them.
	pins map[string][]string
}

// Len is the number of mounts.
func (l Late) Len() int {
	n := len(l.mounts)
	for _, pins := range l.pins {
		n += len(pins)
	}
	return n
}

// Split leaves to the engine as little as it can: the grants, what has other
// mounts below it, and what is at or above a path in keep. A plan with fewer
// than least mounts to spare is left whole.
func (p Plan) Split(least int, keep ...string) (early Plan, late Late) {
	if len(p.Mounts)+len(p.Pins) < least {
		return p, Late{}
	}
	kept, writable := map[string]bool{}, map[string]bool{}
	keepUpwards := func(path string) {
		for ; !kept[path]; path = filepath.Dir(path) {
			kept[path] = true
		}
	}
	for _, path := range keep {
		keepUpwards(path)
	}
	for _, m := range p.Mounts {
		keepUpwards(filepath.Dir(m.Path))
		writable[m.Path] = m.Access == Write
	}
	for _, m := range p.Mounts {
		if m.Access < m.Over && !kept[m.Path] {
			late.mounts = append(late.mounts, m)
		} else {
			early.Mounts = append(early.Mounts, m)
		}
	}

	late.pins = map[string][]string{}
	for _, pin := range p.Pins {
		root := pin
		for !writable[root] && root != filepath.Dir(root) {
			root = filepath.Dir(root)
		}
		// The guest covers its pins with a second mount of their root, and a mount on / covers nothing.
		if root == filepath.Dir(root) {
			return p, Late{}
		}
		late.pins[root] = append(late.pins[root], pin)
	}
	if late.Len() < least {
		return p, Late{}
	}
	return early, late
}

// Encode returns the list for the guest program. inside gives the paths at
// which a host path appears in the sandbox, and cover replaces each hidden file.
func (l Late) Encode(inside func(hostPath string) []string, cover string) ([]byte, error) {
	list := wire.Mounts{Cover: wire.Text(cover)}
	for _, m := range l.mounts {
		targets := wire.Texts(inside(m.Path))
		switch {
		case m.Access == Read:
			list.ReadOnly = append(list.ReadOnly, targets...)
		case m.IsDir:
			list.HiddenDirs = append(list.HiddenDirs, targets...)
		default:
			list.HiddenFiles = append(list.HiddenFiles, targets...)
		}
	}
	for _, root := range slices.Sorted(maps.Keys(l.pins)) {
		targets := inside(root)
		if len(targets) == 0 {
			return nil, fmt.Errorf("%s has no place in the sandbox", root)
		}
		// A folder that is a mount point at one of its paths cannot be renamed at any.
		pins := wire.Pins{Root: wire.Text(targets[0])}
		for _, pin := range slices.Backward(l.pins[root]) {
			pins.Dirs = append(pins.Dirs, wire.Text(filepath.ToSlash(pin[len(root)+1:])))
		}
		list.Pins = append(list.Pins, pins)
	}
	var encoded bytes.Buffer
	err := wire.Send(&encoded, list)
	return encoded.Bytes(), err
}
