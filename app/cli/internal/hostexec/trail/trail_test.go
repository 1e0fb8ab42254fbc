//go:build unix

package trail_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/hostexec/trail"
)

func TestFollow(t *testing.T) {
	is := is.New(t)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	is.NoErr(err)
	is.NoErr(os.MkdirAll(dir+"/a/b", 0o755))
	for link, target := range map[string]string{"deep": dir + "/a/b", "up": "deep/..", "dangling": "up/new", "loop": "loop"} {
		is.NoErr(os.Symlink(target, dir+"/"+link))
	}

	up := trail.Follow(dir + "/up")
	is.Equal(up.Path, dir+"/a") // .. applies after the link, as in the kernel
	is.True(up.Info.IsDir())
	is.Equal(up.Links, []trail.Link{{Path: dir + "/up", Target: "deep/.."}, {Path: dir + "/deep", Target: dir + "/a/b"}})
	is.True(up.Enters([]string{dir + "/deep"}))
	is.True(!up.Enters([]string{dir + "/a/b"}))

	absent := trail.From(dir, "dangling/x")
	is.Equal(absent.Path, dir+"/a/new/x")
	is.Equal(absent.Info, nil)
	is.Equal(trail.From(dir, "loop").Info, nil)
}
