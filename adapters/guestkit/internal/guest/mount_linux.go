package guest

import (
	"fmt"
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/wire"
)

// mountAll makes the mounts in the calling thread's namespace, with a fixed
// number of system calls for each. It needs Linux 5.12, for mount_setattr.
func mountAll(list wire.Mounts) error {
	emptyDir := repeatedMount{first: func(path string) error {
		return unix.Mount("tmpfs", path, "tmpfs", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV, "mode=0555")
	}}
	cover := repeatedMount{first: func(path string) error {
		// Without devices, not even a cover that is /dev/null can be opened.
		return bindWith(string(list.Cover), path, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)
	}}
	for _, pins := range list.Pins {
		if err := pin(pins, &emptyDir); err != nil {
			return err
		}
	}
	readOnly := func(path string) error { return bindWith(path, path, unix.MOUNT_ATTR_RDONLY) }
	if err := each(list.ReadOnly, "protect", readOnly); err != nil {
		return err
	}
	if err := each(list.HiddenDirs, "hide", emptyDir.on); err != nil {
		return err
	}
	return each(list.HiddenFiles, "hide", cover.on)
}

func each(paths []wire.Text, verb string, mount func(path string) error) error {
	for _, path := range paths {
		if err := mount(string(path)); err != nil {
			return &fs.PathError{Op: "cannot " + verb, Path: string(path), Err: err}
		}
	}
	return nil
}

func bindWith(source, target string, attributes uint64) error {
	if err := unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return err
	}
	return unix.MountSetattr(unix.AT_FDCWD, target, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes})
}

// pin makes each folder a mount point, which cannot be renamed or removed. It
// does so in a mount of their root that a second one covers: a mount point that
// commands could see would make rename(2) across it fail with EXDEV.
func pin(pins wire.Pins, emptyDir *repeatedMount) error {
	root := string(pins.Root)
	// The working folder stays in the mount that is about to be covered.
	err := unix.Chdir(root)
	if err == nil {
		err = unix.Mount(root, root, "", unix.MS_BIND|unix.MS_REC, "")
	}
	if err == nil {
		err = each(pins.Dirs, "pin", emptyDir.on)
	}
	if err == nil {
		err = unix.Chdir("/")
	}
	if err != nil {
		return fmt.Errorf("in %s: %w", root, err)
	}
	return nil
}

// repeatedMount puts the same thing on many paths. All but the first are binds
// of the first, which share its file system and inherit its flags.
type repeatedMount struct {
	first func(path string) error
	// source names the first mount by a descriptor, since a later one may cover it.
	source string
}

func (m *repeatedMount) on(path string) error {
	if m.source != "" {
		return unix.Mount(m.source, path, "", unix.MS_BIND, "")
	}
	if err := m.first(path); err != nil {
		return err
	}
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	m.source = "/proc/self/fd/" + strconv.Itoa(fd)
	return err
}
