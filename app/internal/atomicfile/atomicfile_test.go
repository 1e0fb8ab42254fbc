package atomicfile_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/internal/atomicfile"
)

func TestAFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	is := is.New(t)
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	holdsOnly := func(want string) {
		is.Helper()
		data, err := os.ReadFile(path)
		is.NoErr(err)
		is.Equal(string(data), want)
		entries, err := os.ReadDir(dir)
		is.NoErr(err)
		is.Equal(len(entries), 1)
	}
	is.NoErr(atomicfile.WritePrivate(path, []byte("old")))

	broken := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))
	is.True(errors.Is(atomicfile.Write(path, 0o600, broken), io.ErrUnexpectedEOF))
	holdsOnly("old")

	is.NoErr(atomicfile.Write(path, 0o600, strings.NewReader("new")))
	holdsOnly("new")
}
