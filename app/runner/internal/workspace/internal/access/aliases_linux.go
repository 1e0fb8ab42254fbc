package access

import "golang.org/x/sys/unix"

// kernelJoinsSpellings reports whether the kernel itself ignores case in dir, so
// that all spellings share one directory entry, and a mount covers them all.
// With FUSE, 9p, virtiofs and network file systems only the server knows.
func kernelJoinsSpellings(dir string) bool {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return false
	}
	switch uint32(stat.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.MSDOS_SUPER_MAGIC, unix.EXFAT_SUPER_MAGIC:
		return true
	}
	return false
}
