package guest

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// socketOwners tells the sandbox's sockets from the host's. It asks sock_diag(7),
// which lists only the sockets of the sandbox's network namespace, each with its file.
type socketOwners struct {
	netlink int
	buffer  []byte
}

// fileID is struct unix_diag_vfs. The device is the file system's, in the kernel's own encoding.
type fileID struct{ inode, device uint32 }

func newSocketOwners() (*socketOwners, error) {
	netlink, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	// The kernel sends no larger part of a list than this.
	o := &socketOwners{netlink: netlink, buffer: make([]byte, 32<<10)}
	if _, err := o.listeners(); err != nil {
		_ = unix.Close(netlink)
		return nil, err
	}
	return o, nil
}

// listensOn reports whether a socket of the sandbox's listens on the file.
func (o *socketOwners) listensOn(file socketFile) (bool, error) {
	if !file.isSocket() || !identifiable(file) {
		return false, nil
	}
	listeners, err := o.listeners()
	return slices.Contains(listeners, fileID{uint32(file.stat.Ino), deviceOf(file)}), err
}

// identifiable reports whether a fileID can stand for the file. It has only 32 bits
// for the inode, and on btrfs every subvolume uses the same inode numbers.
func identifiable(file socketFile) bool {
	kind, err := fileSystemOf(file)
	return err == nil && kind != unix.BTRFS_SUPER_MAGIC && file.stat.Ino <= math.MaxUint32
}

func fileSystemOf(file socketFile) (magic uint32, err error) {
	var info unix.Statfs_t
	err = unix.Fstatfs(file.fd, &info)
	return uint32(info.Type), err
}

func deviceOf(file socketFile) uint32 {
	const minorBits = 20
	major, minor := unix.Major(file.stat.Dev), unix.Minor(file.stat.Dev)
	// stat may give a file on an overlay the device of its layer. The mount table has the overlay's.
	var info unix.Statx_t
	if kind, _ := fileSystemOf(file); kind == unix.OVERLAYFS_SUPER_MAGIC && unix.Statx(file.fd, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &info) == nil {
		table, _ := os.ReadFile("/proc/self/mountinfo")
		for line := range strings.Lines(string(table)) {
			var id, parent uint64
			var mountMajor, mountMinor uint32
			if _, err := fmt.Sscanf(line, "%d %d %d:%d", &id, &parent, &mountMajor, &mountMinor); err == nil && id == info.Mnt_id {
				major, minor = mountMajor, mountMinor
			}
		}
	}
	return major<<minorBits | minor
}

// listeners returns the files on which the sandbox's sockets listen.
func (o *socketOwners) listeners() ([]fileID, error) {
	const stateListen, showFile = 10, 2
	// This is a header and struct unix_diag_req.
	request := struct {
		Header              unix.NlMsghdr
		Family              uint8
		_                   [3]uint8
		States, Inode, Show uint32
		_                   [2]uint32
	}{Family: unix.AF_UNIX, States: 1 << stateListen, Show: showFile}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP}
	encoded, err := binary.Append(nil, binary.NativeEndian, request)
	if err == nil {
		_, err = unix.Write(o.netlink, encoded)
	}
	if err != nil {
		return nil, err
	}
	var files []fileID
	for {
		// Only the kernel, or a process with CAP_NET_ADMIN, can send to this socket.
		n, err := unix.Read(o.netlink, o.buffer)
		if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(o.buffer[:n])
		if err != nil {
			return nil, err
		}
		for _, message := range messages {
			if message.Header.Type == unix.NLMSG_DONE || message.Header.Type == unix.NLMSG_ERROR {
				if status := int32(binary.NativeEndian.Uint32(message.Data)); status < 0 {
					return nil, unix.Errno(-status)
				}
				return files, nil
			}
			if file, ok := fileIn(message.Data); ok {
				files = append(files, file)
			}
		}
	}
}

// fileIn reads the attributes that follow a struct unix_diag_msg. An abstract socket has no file.
func fileIn(message []byte) (fileID, bool) {
	const sizeofMessage, attributeFile, sizeofFile = 16, 1, 8
	order := binary.NativeEndian
	for at := sizeofMessage; at+unix.SizeofNlAttr+sizeofFile <= len(message); {
		size, kind, value := int(order.Uint16(message[at:])), order.Uint16(message[at+2:]), message[at+unix.SizeofNlAttr:]
		if kind == attributeFile {
			return fileID{inode: order.Uint32(value), device: order.Uint32(value[4:])}, true
		}
		at += (max(size, unix.SizeofNlAttr) + unix.NLA_ALIGNTO - 1) &^ (unix.NLA_ALIGNTO - 1)
	}
	return fileID{}, false
}
