package filecopy

import (
	"os"

	"golang.org/x/sys/unix"
)

// cloneFile makes a copy that shares the original's blocks, with its mode and times, if the file system can.
func cloneFile(in *os.File, to *os.Root, name string) bool {
	dir, err := to.Open(".")
	if err != nil {
		return false
	}
	defer dir.Close()
	return unix.Fclonefileat(int(in.Fd()), int(dir.Fd()), name, 0) == nil
}
