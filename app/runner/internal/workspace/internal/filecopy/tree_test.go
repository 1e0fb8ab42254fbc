//go:build unix

package filecopy_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/filecopy"
)

// wideTree makes a folder "deps" with more folders than a walk has helpers: 100 with 3 each, which hold one file.
func wideTree(t *testing.T) *os.Root {
	t.Helper()
	is := is.New(t)
	root, err := os.OpenRoot(t.TempDir())
	is.NoErr(err)
	t.Cleanup(func() { root.Close() })
	for n := range 300 {
		dir := fmt.Sprintf("deps/package%d/lib%d", n/3, n)
		is.NoErr(errors.Join(root.MkdirAll(dir, 0o755), root.WriteFile(dir+"/file", []byte("12345"), 0o644)))
	}
	return root
}

func TestAListingHasEachFolderOnceAndAheadOfThoseInIt(t *testing.T) {
	is := is.New(t)
	asked := 0
	lister := filecopy.Lister{Source: wideTree(t), Take: func(name string, _ fs.FileInfo) bool {
		asked++
		return name != "deps/package7"
	}}
	tree, err := lister.List(t.Context(), "deps")
	is.NoErr(err)
	is.Equal(asked, 1+100+2*297)
	is.Equal(tree.Size, filecopy.Size{Files: asked - 1, Bytes: 5 * 297})
	is.Equal(len(tree.Folders), 2+99+297)
	seen := map[string]bool{}
	for _, folder := range tree.Folders {
		is.True(!seen[folder.Path])
		seen[folder.Path] = true
		is.True(seen[path.Dir(folder.Path)])
	}

	lister.Limit = filecopy.Size{Files: 150, Bytes: 1 << 20}
	cut, err := lister.List(t.Context(), "deps")
	is.NoErr(err)
	is.True(cut.Size.Exceeds(lister.Limit))
	is.True(cut.Size.Files < tree.Size.Files)
}

func TestRemovalTakesAWholeTreeAndFollowsNoLink(t *testing.T) {
	is := is.New(t)
	root := wideTree(t)
	is.NoErr(errors.Join(root.Mkdir("outside", 0o755), root.WriteFile("outside/file", nil, 0o644),
		root.Symlink("../../outside", "deps/package1/out"), root.Symlink(".", "deps/package1/loop"),
		root.Chmod("deps/package1", 0o555), root.Chmod("deps/package2", 0), root.Symlink("outside", "link")))

	is.NoErr(filecopy.RemoveAll(filepath.Join(root.Name(), "deps")))
	is.NoErr(filecopy.RemoveAll(filepath.Join(root.Name(), "link")))
	left, err := fs.Glob(root.FS(), "*")
	is.NoErr(err)
	is.Equal(left, []string{"outside"})
	_, err = root.Stat("outside/file")
	is.NoErr(err)
}
