//go:build unix

package transfer

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/matryer/is"
)

func TestAHostileArchiveWritesNothingOutside(t *testing.T) {
	file := func(name string) tar.Header { return tar.Header{Typeflag: tar.TypeReg, Name: name} }
	for name, entries := range map[string][]tar.Header{
		"a parent path":   {file("../planted")},
		"through a link":  {{Typeflag: tar.TypeSymlink, Name: "link", Linkname: ".."}, file("link/planted")},
		"a hard link out": {{Typeflag: tar.TypeLink, Name: "hard", Linkname: "../victim"}},
	} {
		t.Run(name, func(t *testing.T) {
			is, dir := is.New(t), t.TempDir()
			is.NoErr(os.WriteFile(filepath.Join(dir, "victim"), nil, 0o600))
			var archive bytes.Buffer
			packer := tar.NewWriter(&archive)
			for _, entry := range append([]tar.Header{file("harmless"), file("./.GIT/config")}, entries...) {
				is.NoErr(packer.WriteHeader(&entry))
			}
			root, err := os.OpenRoot(dir)
			is.NoErr(errors.Join(err, packer.Close()))
			defer root.Close()

			is.True(unpack(root, "out", &archive) != nil)
			for path, want := range map[string]bool{"out/harmless": true, "planted": false, "out/hard": false, "out/.GIT": false} {
				_, err := root.Lstat(path)
				is.Equal(err == nil, want)
			}
		})
	}
}
