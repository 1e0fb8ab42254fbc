package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// plantKeys writes count files for **/*.pem, each in a folder of its own, which must be pinned too.
func (w *world) plantKeys(count int) {
	for i := range count {
		dir := filepath.Join(w.repo, fmt.Sprintf("keys/%d/%d", i/100, i))
		w.is.NoErr(os.MkdirAll(dir, 0o755))
		w.is.NoErr(os.WriteFile(filepath.Join(dir, "key.pem"), []byte("made up\n"), 0o644))
	}
	w.write(".gitignore", "/keys\n")
}

func TestThousandsOfMatches(t *testing.T) {
	each(t, localAsBoth, func(w *world) {
		w.plantKeys(3200)
		const read = `cat README keys/*/*/key.pem | wc -l; mv keys/31/3199 keys/moved && echo moved`
		p := w.start(script("("+read+") 2>/dev/null; exit 7", "--deny-read", "**/*.pem")...).exits(7)
		w.is.Equal(p.stdout.String(), "1\n")
		w.lacks(p.stderr.String(), "slow")
		const write = `for key in keys/*/*/key.pem README; do if true >>"$key"; then echo; fi; done | wc -l`
		w.is.Equal(w.attempt(write, "--deny-write", "**/*.pem"), "1\n")
		w.is.Equal(w.attempt(write+"; "+read), "3201\n3201\nmoved\n")
		w.expectNothingLeft()
	})
}

func BenchmarkManyMatches(b *testing.B) {
	for _, target := range localTargets {
		b.Run(target, func(b *testing.B) {
			var sides []side
			for _, count := range []int{3200, 320} {
				w := benchWorld(b, target)
				w.plantKeys(count)
				sides = append(sides, w.side(fmt.Sprint(count), w.program, "run", "--deny-read", "**/*.pem", "--", "true"))
			}
			compare(b, sides...)
		})
	}
}
