package deliver

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
)

func write(is *is.I, dir string, files map[string]string) {
	for name, text := range files {
		is.NoErr(safefs.Write(filepath.Join(dir, name), 0o644, strings.NewReader(text)))
	}
}

func read(is *is.I, root *os.Root) map[string]string {
	files := map[string]string{}
	is.NoErr(safefs.EachFile(root, ".", func(name string, file *os.File) error {
		text, err := io.ReadAll(file)
		files[name] = string(text)
		return err
	}))
	return files
}

func before() map[string]string { return map[string]string{"dir/a": "a", "b": "b", "c": "c"} }

func setUp(t *testing.T) (j Journal, root *os.Root, source string, changes []Change) {
	is := is.New(t)
	dir, source := t.TempDir(), t.TempDir()
	write(is, dir, before())
	write(is, source, map[string]string{"dir": "new", "b/x": "new", "c": "new"})
	root, err := os.OpenRoot(dir)
	is.NoErr(err)
	t.Cleanup(func() { root.Close() })
	changes = []Change{{Path: "dir/a", Remove: true}, {Path: "b", Remove: true}, {Path: "b/x"}, {Path: "dir"}, {Path: "c"}}
	for i := range changes {
		changes[i].Seen = StampOf(root, changes[i].Path)
	}
	return Journal{Path: filepath.Join(t.TempDir(), "journal"), SavedDir: t.TempDir()}, root, source, changes
}

func TestUndoAfterACrashAtEachStep(t *testing.T) {
	for done := range 6 {
		is := is.New(t)
		j, root, source, changes := setUp(t)
		at := place{Dir: root.Name(), Stage: "stage"}
		is.NoErr(j.stage(t.Context(), root, at, source, changes))
		for n := range done {
			is.NoErr(swap(root, at, n, changes[n]))
		}
		want, saved, wantSaved := before(), "", ""
		if done == len(changes) {
			want["c"], wantSaved = "edited after the crash", before()["c"]
			write(is, root.Name(), map[string]string{"c": want["c"]})
		}
		j.OnSave = func(_, savedAs string) {
			text, err := os.ReadFile(savedAs)
			is.NoErr(err)
			saved += string(text)
		}
		is.NoErr(j.Undo())
		is.Equal(saved, wantSaved)
		is.Equal(read(is, root), want)
		is.True(!j.Pending())
	}
}

func TestAnEditAfterTheLookStopsEverything(t *testing.T) {
	is := is.New(t)
	j, root, source, changes := setUp(t)
	want := before()
	want["c"] = "the user's"
	is.NoErr(root.WriteFile("c", []byte(want["c"]), 0o644))
	blocked, ok := errors.AsType[*InTheWayError](j.Apply(t.Context(), root, source, changes))
	is.True(ok)
	is.Equal(blocked.Error(), "c is in the way")
	is.Equal(read(is, root), want)

	for i := range changes {
		changes[i].Seen = StampOf(root, changes[i].Path)
	}
	is.NoErr(j.Apply(t.Context(), root, source, changes))
	is.Equal(read(is, root), map[string]string{"dir": "new", "b/x": "new", "c": "new"})
}
