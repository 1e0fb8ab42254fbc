package hostfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestRemoveAllOpensLockedFoldersAndFollowsNoLink(t *testing.T) {
	dir, outside := filepath.Join(t.TempDir(), "scratch"), t.TempDir()
	deep := filepath.Join(dir, "a", "b")
	err := errors.Join(
		os.MkdirAll(deep, 0o755), os.WriteFile(filepath.Join(deep, "file"), nil, 0o444),
		os.Symlink(outside, filepath.Join(deep, "link")), os.Chmod(outside, 0o555),
		os.Chmod(deep, 0o555), os.Chmod(filepath.Dir(deep), 0))
	if err != nil {
		t.Fatal(err)
	}

	// Root needs no permissions, so the second step is also checked by itself.
	if err := OpenUp(dir); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(deep); err != nil || info.Mode().Perm()&0o200 == 0 {
		t.Errorf("the folder is still locked: %v, %v", info, err)
	}
	if err := errors.Join(os.Chmod(deep, 0o555), RemoveAll(dir)); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder is still there: %v", err)
	}
	if info, err := os.Stat(outside); err != nil || info.Mode().Perm() != 0o555 {
		t.Errorf("the link's target was touched: %v, %v", info, err)
	}
}
