package gitstore

import (
	"path/filepath"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/repo"
	"github.com/parallel-cc/parallel-cc/core/hostfs/symlinks"
)

// MoveAlternates gives new paths to the object folders from which the clone in dir borrows.
// It does nothing where there is no clone.
func MoveAlternates(dir string, move func(objects string) string) error {
	gitDir := symlinks.From(dir, ".git")
	if gitDir.Info == nil || !gitDir.Info.IsDir() || gitDir.Path != filepath.Join(dir, ".git") {
		return nil
	}
	var moved []string
	for _, objects := range (repo.Repo{GitDir: gitDir.Path, CommonDir: gitDir.Path}).ObjectDirs()[1:] {
		moved = append(moved, move(objects))
	}
	return writeIn(gitDir.Path, "objects/info/alternates", alternates(moved))
}
