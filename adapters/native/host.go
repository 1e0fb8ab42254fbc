//go:build unix

package native

import (
	"fmt"
	"os"
)

// kernelAtLeast reports whether Linux is known to be of that version or later.
func kernelAtLeast(major, minor int) bool {
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	var gotMajor, gotMinor int
	_, _ = fmt.Sscanf(string(release), "%d.%d", &gotMajor, &gotMinor)
	return gotMajor > major || gotMajor == major && gotMinor >= minor
}

// totalMemory is the machine's memory in bytes, or zero if /proc does not say.
func totalMemory() int64 {
	table, _ := os.ReadFile("/proc/meminfo")
	var kibibytes int64
	_, _ = fmt.Sscanf(string(table), "MemTotal: %d", &kibibytes)
	return kibibytes << 10
}
