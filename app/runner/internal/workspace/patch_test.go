//go:build unix

package workspace_test

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace"
)

// large makes a file of just over 16 MiB, from which on patches are streamed.
const large = `large() { { echo "$1"; seq 1 9999; head -c 16777216 /dev/zero; seq 1 9999; } >"$1"; }; `

func TestPatchesOfLargeFilesApplyBothWays(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, before, change string
		// most bounds the patch's size where it should not hold the whole file.
		most int
	}{
		{name: "added and removed", before: "large gone; large dir; git add -A; git commit -qm more; git gc -q",
			change: `rm gone dir; mkdir dir; echo x >dir/a; rm -r src; large src; large 'é "q'; large 'a b'; mv old.txt new.txt; echo x >>tool.sh`},
		// git stores a file that it may convert as a loose object, and any other large one in a pack.
		{name: "edited", before: "echo 'middle text=auto' >.gitattributes; large appended; large middle; large cut; large front", most: 4000,
			change: `echo more >>appended; chmod +x appended; printf edit | dd of=middle bs=1 seek=9000000 conv=notrunc 2>/dev/null
				head -c 16874900 cut >t; mv t cut; { echo new; cat front; } >t; mv t front`},
		{name: "moved", before: "large a; large b", change: "mv a 'src/é b'; chmod +x b", most: 400},
		{name: "rewritten", before: "large shrunk; large link; ln -s a file",
			change: "echo small >shrunk; large old.txt; rm link file; ln -s tool.sh link; large file"},
	} {
		t.Run(c.name, func(t *testing.T) {
			is := is.New(t)
			p := newRepo(t, large+c.before+"; git add -A; git commit -q --allow-empty -m large")
			before := files(p.root)
			j := p.start(localCopy(), workspace.Options{})
			j.sh(large + c.change)
			after := files(j.Files().Workspace)
			j.finish()
			var patch strings.Builder
			// The patch needs nothing but the stored work.
			p.sh("mv .git ../away")
			is.NoErr(j.reopen().Diff(t.Context(), &patch))
			p.sh("mv ../away .git")
			is.True(c.most == 0 || patch.Len() < c.most)
			is.NoErr(os.WriteFile(p.top+"/patch", []byte(patch.String()), 0o600))
			p.sh("git apply ../patch")
			is.Equal(files(p.root), after)
			// git cannot reverse a change of type, also in a patch of its own.
			if c.name != "rewritten" {
				p.sh("git apply --reverse ../patch")
				is.Equal(files(p.root), before)
			}
		})
	}
}

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestAPatchThatIsCutShortIsAnError(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, "")
	p.wrapGit(`case "$*" in *"cat-file blob"*) if test -e "$TOP/broken"; then echo start; kill -KILL $$; fi; esac`)
	j := p.start(localCopy(), workspace.Options{})
	j.sh(large + "large big")
	j.finish()
	// The stored work has the file in a pack, so damage to the repository's loose copy does not matter.
	p.sh(`loose=.git/objects/$(git rev-parse work:big | sed 's,..,&/,'); rm -f "$loose"; echo damaged >"$loose"`)
	is.NoErr(j.Diff(t.Context(), io.Discard))
	is.True(errors.Is(j.Diff(t.Context(), failingWriter{}), io.ErrClosedPipe))
	p.sh("touch ../broken")
	is.True(errorMentions(j.Diff(t.Context(), io.Discard), "big: git cat-file"))
}
