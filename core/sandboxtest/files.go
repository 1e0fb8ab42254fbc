package sandboxtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func checkHostIsNotWritable(f *fixture) {
	// Providers treat the temporary folder specially, so try the working folder too.
	dirs := []string{f.hostDir(), f.workingDir()}
	for _, dir := range dirs {
		marker := filepath.Join(dir, "sandboxtest-"+string(newRunID()))
		f.Cleanup(func() { _ = os.Remove(marker) })
		f.attempt(`echo x >"$1"`, marker)
		equal(f, marker, f.onHost(marker), "absent")
	}
	equal(f, "the same write in the workspace", f.sh(`echo x >marker && cat marker`), "x\n")
}

func (f *fixture) workingDir() string {
	dir, err := os.Getwd()
	f.must(err)
	return dir
}

func checkWorkspace(f *fixture) {
	dir := f.spec.Files.Workspace
	f.plant(dir, "from-host", "hello")
	equal(f, "listing", f.sh(`ls -A; cat from-host >from-sandbox`), "from-host\n")
	equal(f, "file on the host", f.onHost(dir, "from-sandbox"), "hello")
	// Only its owner can change a file's mode.
	f.must(os.Chmod(filepath.Join(dir, "from-sandbox"), 0o600))

	f.renew()
	entries, err := os.ReadDir(dir)
	f.must(err)
	equal(f, "files after Destroy", len(entries), 2)
}

func checkReadOnly(f *fixture) {
	dir := f.spec.Files.Workspace
	file, hook := f.plant(dir, "a/b/config", "kept"), f.plant(dir, "hooks/pre", "kept")
	f.spec.Files.ReadOnly = []string{file, filepath.Dir(hook)}
	f.spec.Files.Writable = []string{hook}
	acts := []string{
		`echo changed >a/b/config`, `echo changed >hooks/pre`, `echo new >hooks/new`,
		`rm a/b/config`, `mv hooks gone`, `mv a/b a/gone`, `mv a gone`,
	}

	for _, act := range acts {
		equal(f, act, f.attempt(act+" && echo done"), "")
	}
	if f.box().Upload(f.ctx, "a/b/config", 0o644, strings.NewReader("changed")) == nil {
		f.Error("upload over a read-only file succeeded")
	}
	equal(f, "files on the host", f.onHost(file)+f.onHost(hook)+f.onHost(dir, "hooks/new"), "keptkeptabsent")
	equal(f, "reading, and writing beside", f.sh(`cat a/b/config && echo x >a/b/other`), "kept")

	f.renew()
	f.spec.Files.ReadOnly, f.spec.Files.Writable = nil, nil
	f.sh(strings.Join(acts, " && "))
}

func checkHidden(f *fixture) {
	dir := f.spec.Files.Workspace
	file := f.plant(dir, "conf/.env", "one")
	f.plant(dir, "vault/key", "two")
	open := f.plant(dir, "vault/open/note", "three")
	const read = `cat conf/.env vault/key vault/open/note`
	equal(f, "reading without rules", f.sh(read), "onetwothree")

	f.renew()
	f.spec.Files.Hidden = []string{file, filepath.Join(dir, "vault")}
	f.spec.Files.Readable = []string{filepath.Dir(open)}
	equal(f, "reading with rules", f.attempt(read), "three")
	var leaked strings.Builder
	_ = f.box().Download(f.ctx, "conf/.env", &leaked)
	equal(f, "download of a hidden file", leaked.String(), "")

	f.attempt(`echo x >conf/.env; rm -f conf/.env vault/key; mv conf moved; mv vault moved2`)
	equal(f, "files on the host", f.onHost(file)+f.onHost(dir, "vault/key"), "onetwo")
}

func checkOutsideGrants(f *fixture) {
	writable, readable := f.hostDir(), f.hostDir()
	note := f.plant(readable, "note", "kept")
	secret := f.plant(readable, "secret", "hidden")
	f.spec.Files.Writable, f.spec.Files.Readable = []string{writable}, []string{readable}
	f.spec.Files.Hidden = []string{secret}

	equal(f, "granted read", f.sh(`echo x >"$1/new" && cat "$2"`, writable, note), "kept")
	equal(f, "granted write", f.onHost(writable, "new"), "x\n")
	equal(f, "hidden file in a grant", f.attempt(`echo x >"$1"; cat "$2"`, note, secret), "")
	equal(f, "file granted for reading", f.onHost(note), "kept")
}

func checkCache(f *fixture) {
	f.spec.Cache = sandbox.Cache{Dir: filepath.Join(f.hostDir(), "cache"), Folders: []string{".cache", "go/pkg"}}
	f.sh(`echo a >~/.cache/file && echo b >~/go/pkg/file && echo c >~/file && echo d >"${TMPDIR:-/tmp}/sandboxtest-file"`)
	f.renew()
	equal(f, "what a new sandbox finds", f.attempt(`cat ~/.cache/file ~/go/pkg/file ~/file "${TMPDIR:-/tmp}/sandboxtest-file"`), "a\nb\n")
}

func checkHostTools(f *fixture) {
	sh, err := exec.LookPath("sh")
	f.must(err)
	if f.attempt(`cat "$1"`, sh) != f.onHost(sh) {
		f.Errorf("%s is not the host's", sh)
	}
}
