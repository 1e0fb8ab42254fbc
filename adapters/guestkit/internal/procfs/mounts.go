package procfs

import (
	"os"
	"strings"
)

// MountPoints returns the set of paths on which the caller sees something mounted.
func MountPoints() map[string]bool {
	const fieldMountPoint = 4
	table, _ := os.ReadFile("/proc/self/mountinfo")
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	points := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(line, " "); len(fields) > fieldMountPoint {
			points[unescape.Replace(fields[fieldMountPoint])] = true
		}
	}
	return points
}
