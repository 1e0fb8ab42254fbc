package filecopy_test

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/filecopy"
)

// The copy goes to a tmpfs, which copy_file_range refuses from another file system.
func TestAFileThatIsSwappedAfterTheListingIsNotRead(t *testing.T) {
	is := is.New(t)
	dir, err := os.MkdirTemp("/dev/shm", "filecopy")
	is.NoErr(err)
	defer os.RemoveAll(dir)
	source, err := os.OpenRoot(t.TempDir())
	is.NoErr(err)
	defer source.Close()
	dest, err := os.OpenRoot(dir)
	is.NoErr(err)
	defer dest.Close()
	content := strings.Repeat("content\n", 100_000)
	is.NoErr(source.Mkdir("deps", 0o755))
	for _, name := range []string{"private", "deps/kept", "deps/linked", "deps/renamed"} {
		is.NoErr(source.WriteFile(name, []byte(content), 0o644))
	}

	tree, err := filecopy.Lister{Source: source, Take: func(string, fs.FileInfo) bool { return true }}.List(t.Context(), "deps")
	is.NoErr(err)
	is.NoErr(errors.Join(source.Remove("deps/linked"), source.Symlink("kept", "deps/linked"), source.Rename("private", "deps/renamed")))
	missed, err := filecopy.Copy(t.Context(), source, dest, tree.Folders)
	is.NoErr(err)
	is.Equal(len(missed), 2)
	names, err := fs.Glob(dest.FS(), "deps/*")
	is.NoErr(err)
	is.Equal(names, []string{"deps/kept"})
	copied, err := dest.ReadFile("deps/kept")
	is.NoErr(err)
	is.True(string(copied) == content)
}
