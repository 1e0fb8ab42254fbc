package view

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/guesttest"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func TestViewWhereTheHostHasItsOwnWorkspaceFolder(t *testing.T) {
	if os.PathSeparator != '/' {
		t.Skip("no Windows path is /workspace")
	}
	is := is.New(t)
	v := New(sandbox.Files{Workspace: "/workspace/linked", Writable: []string{"/workspace/main/.git"}}, "", "", false)
	is.Equal(v.Workspace, "/workspace/linked")
	is.True(!slices.ContainsFunc(v.Binds, func(b Bind) bool { return b.Source != b.Target }))
}

func TestNoMountPointIsMadeInTheUsersFolder(t *testing.T) {
	dir := tempDir(t)
	all := Binds{{Source: dir, Target: "/etc", IsDir: true}, {Source: filepath.Join(tempDir(t), "passwd"), Target: "/etc/passwd", Owned: true}}
	advises(t, all.Prepare(), "would create", "narrower")
	write(t, filepath.Join(dir, "passwd"), "")
	is.New(t).NoErr(all.Prepare())
}

func TestAHiddenWorktreeKeepsItsCoverAmongManyMounts(t *testing.T) {
	is := is.New(t)
	files := guesttest.ManyRules(t, ManyMounts)
	at := func(name string) string { return filepath.Join(files.Workspace, name) }
	write(t, at(".git/worktrees/side/gitdir"), at("0/deep/vault/.git"))
	write(t, at("0/deep/vault/.git"), "gitdir: "+at(".git/worktrees/side"))
	v := New(sandbox.Files{Workspace: files.Workspace, Hidden: files.Hidden}, "", "", true)
	is.True(v.Late.Len() > 0 && v.Binds.At(inside(at("0/deep/vault/.git"))))
}

func write(t testing.TB, path, content string) {
	is := is.New(t)
	is.NoErr(os.MkdirAll(filepath.Dir(path), 0o755))
	is.NoErr(os.WriteFile(path, []byte(content), 0o755))
}

func tempDir(t testing.TB) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	is.New(t).NoErr(err)
	return dir
}

func advises(t testing.TB, err error, what, hint string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), what) || !strings.Contains(advice.Hint(err), hint) {
		t.Fatalf("error = %v, hint = %q; want %q and %q", err, advice.Hint(err), what, hint)
	}
}
