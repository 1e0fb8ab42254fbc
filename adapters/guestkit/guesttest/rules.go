package guesttest

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// ManyRules makes a workspace with count folders. Each has a hidden file, a
// hidden folder, a read-only file and a read-only folder.
func ManyRules(t testing.TB, count int) sandbox.Files {
	t.Helper()
	workspace, err := filepath.EvalSymlinks(t.TempDir())
	files := sandbox.Files{Workspace: workspace}
	for i := 0; i < count && err == nil; i++ {
		at := func(name string) string { return filepath.Join(workspace, strconv.Itoa(i), name) }
		err = errors.Join(
			os.MkdirAll(at("deep/vault"), 0o755), os.Mkdir(at("hooks"), 0o755), os.WriteFile(at("config"), []byte("kept"), 0o644),
			os.WriteFile(at("key"), []byte("secret"), 0o644), os.WriteFile(at("deep/vault/key"), []byte("secret"), 0o644))
		files.Hidden = append(files.Hidden, at("key"), at("deep/vault"))
		files.ReadOnly = append(files.ReadOnly, at("config"), at("hooks"))
	}
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// TryManyRules is a script for a workspace of ManyRules, which names each act
// that succeeds. The first two are allowed, and a hard link proves that the
// pinned folders are on one mount.
const TryManyRules = `try() { if (eval "$2") >/dev/null 2>&1; then printf '%s ' "$1"; fi; }
try read 'grep kept 0/config'
try link 'echo x >0/new && ln 0/new 1/deep/new && rm 1/deep/new'
try read-hidden 'grep secret */key'
try read-in-hidden 'grep secret */deep/vault/key'
try write-in-hidden 'echo x >1/deep/vault/new'
try write 'echo x >1/config'
try write-in 'echo x >1/hooks/new'
try remove 'rm 2/key'
try rename-parent 'mv 2/deep 2/moved'
try rename-grandparent 'mv 3 moved'`

// What TryManyRules prints with the rules, and without.
const (
	AllRefused  = "read link "
	NoneRefused = AllRefused + "read-hidden read-in-hidden write-in-hidden write write-in remove rename-parent rename-grandparent "
)
