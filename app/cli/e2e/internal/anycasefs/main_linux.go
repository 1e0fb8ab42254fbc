// Command anycasefs shows a folder through FUSE with the case of names ignored,
// as a drive that is shared from Windows or macOS does. It takes that folder and
// the mount point, prints a line once it serves, and ends when its input closes.
//
// It is a program of its own because a Go process can deadlock if it starts a
// child in a file system that it serves itself.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/hanwen/go-fuse/v2/fuse/nodefs"
	"github.com/hanwen/go-fuse/v2/fuse/pathfs"
)

func main() {
	backing, mountPoint := os.Args[1], os.Args[2]
	root := pathfs.NewPathNodeFs(anyCase{pathfs.NewLoopbackFileSystem(backing), backing}, nil).Root()
	server, _, err := nodefs.Mount(mountPoint, root, &fuse.MountOptions{DirectMount: true, AllowOther: os.Geteuid() == 0}, nodefs.NewOptions())
	if err != nil {
		log.Fatal(err)
	}
	go server.Serve()
	if err := server.WaitMount(); err != nil {
		log.Fatal(err)
	}
	fmt.Println("mounted")
	_, _ = io.Copy(io.Discard, os.Stdin)
	if syscall.Unmount(mountPoint, syscall.MNT_DETACH) != nil {
		if err := server.Unmount(); err != nil {
			log.Fatal(err)
		}
	}
}

// anyCase ignores case in the calls that find, list, read and overwrite a file.
type anyCase struct {
	pathfs.FileSystem
	backing string
}

// stored returns a path as the backing folder spells it.
func (f anyCase) stored(path string) (stored string) {
	for name := range strings.SplitSeq(path, "/") {
		entries, _ := os.ReadDir(filepath.Join(f.backing, stored))
		for _, entry := range entries {
			if strings.EqualFold(entry.Name(), name) {
				name = entry.Name()
			}
		}
		stored = filepath.Join(stored, name)
	}
	return stored
}

func (f anyCase) GetAttr(path string, c *fuse.Context) (*fuse.Attr, fuse.Status) {
	return f.FileSystem.GetAttr(f.stored(path), c)
}

func (f anyCase) Access(path string, mode uint32, c *fuse.Context) fuse.Status {
	return f.FileSystem.Access(f.stored(path), mode, c)
}

func (f anyCase) OpenDir(path string, c *fuse.Context) ([]fuse.DirEntry, fuse.Status) {
	return f.FileSystem.OpenDir(f.stored(path), c)
}

func (f anyCase) Open(path string, flags uint32, c *fuse.Context) (nodefs.File, fuse.Status) {
	return f.FileSystem.Open(f.stored(path), flags, c)
}

func (f anyCase) Truncate(path string, size uint64, c *fuse.Context) fuse.Status {
	return f.FileSystem.Truncate(f.stored(path), size, c)
}
