package view

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/parallel-cc/parallel-cc/core/policy"
)

// DeviceRules returns the cgroup rules for the devices that are granted for writing, alone or in
// a folder under /dev. A mount only shows a device; without a rule the engine forbids opening it.
func (all Binds) DeviceRules() []string {
	var rules []string
	for _, b := range all {
		if b.ReadOnly || b.Owned || b.IsDir && (!policy.Within(b.Source, "/dev") || policy.Within(b.Source, "/dev/shm")) {
			continue
		}
		_ = filepath.WalkDir(b.Source, func(path string, entry fs.DirEntry, err error) error {
			var stat unix.Stat_t
			if err == nil && entry.Type()&fs.ModeDevice != 0 && unix.Lstat(path, &stat) == nil {
				kind := "b"
				if entry.Type()&fs.ModeCharDevice != 0 {
					kind = "c"
				}
				rules = append(rules, fmt.Sprintf("%s %d:%d rw", kind, unix.Major(stat.Rdev), unix.Minor(stat.Rdev)))
			}
			return nil
		})
	}
	slices.Sort(rules)
	return slices.Compact(rules)
}
