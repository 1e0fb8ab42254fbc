package filecopy

import (
	"context"
	"io/fs"
	"os"
	"path"

	"github.com/parallel-cc/parallel-cc/core/hostfs"
)

// RemoveAll is hostfs.RemoveAll for a large tree: it works on several folders at once.
func RemoveAll(dir string) error {
	if info, err := os.Lstat(dir); err == nil && info.IsDir() {
		// Whatever this fails to remove, the second pass removes or reports.
		_ = removeSubfolders(dir)
	}
	return hostfs.RemoveAll(dir)
}

func removeSubfolders(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	// Go down until there are enough folders to share out.
	const enough, deepest = 32, 5
	level := []string{"."}
	return inParallel(context.Background(), func(start func(job) bool) error {
		for depth := 1; len(level) > 0; depth++ {
			var next []string
			for _, name := range level {
				below := subfolders(root, name)
				if len(below) == 0 && name != "." {
					start(removal(root, name))
				}
				if len(below) < enough && depth < deepest {
					next = append(next, below...)
					continue
				}
				for _, name := range below {
					start(removal(root, name))
				}
			}
			level = next
		}
		return nil
	})
}

func removal(root *os.Root, name string) job {
	return func(context.Context) error { return root.RemoveAll(name) }
}

func subfolders(root *os.Root, dir string) (names []string) {
	entries, _ := fs.ReadDir(root.FS(), dir)
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, path.Join(dir, entry.Name()))
		}
	}
	return names
}
