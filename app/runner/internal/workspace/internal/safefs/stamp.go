package safefs

import (
	"io/fs"
)

// Stamp tells one version of a file from another without reading it. The zero
// Stamp stands for an absent file.
type Stamp struct {
	Inode    uint64      `json:"inode,omitempty"`
	Mode     fs.FileMode `json:"mode,omitempty"`
	Size     int64       `json:"size,omitempty"`
	Modified int64       `json:"modified,omitempty"`
	// Changed is the time that a program cannot set back. A rename moves it too.
	Changed int64 `json:"changed,omitempty"`
}

// StampOf takes the result of a stat call. A folder keeps its stamp whatever happens in it.
func StampOf(info fs.FileInfo, err error) Stamp {
	if err != nil || info == nil {
		return Stamp{}
	}
	inode, changed := identity(info)
	if info.IsDir() {
		return Stamp{Inode: inode, Mode: fs.ModeDir}
	}
	return Stamp{Inode: inode, Mode: info.Mode(), Size: info.Size(), Modified: info.ModTime().UnixNano(), Changed: changed}
}

// Exists reports whether there was a file.
func (s Stamp) Exists() bool { return s != Stamp{} }

// SameAfterMove reports whether the stamps differ by no more than a rename.
func (s Stamp) SameAfterMove(other Stamp) bool {
	s.Changed = other.Changed
	return s == other
}

// ChangedAt returns when a file or folder last changed, in Unix nanoseconds.
func ChangedAt(info fs.FileInfo) int64 {
	_, changed := identity(info)
	return changed
}
