//go:build unix

package config

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestSpecialFilesAreRefusedWithoutWaiting(t *testing.T) {
	h := newHost(t)
	h.NoErr(syscall.Mkfifo(h.projectFile(), 0o600))
	h.loadFails("not a regular file")
	_, err := Review(h.Input)
	h.fails(err, "not a regular file")

	for target, want := range map[string]string{os.DevNull: "not a regular file", "gone": "cannot read"} {
		h.NoErr(os.Remove(h.projectFile()))
		h.NoErr(os.Symlink(target, h.projectFile()))
		h.loadFails(want)
	}
}

func TestTrustFollowsALinkedFolderButNotALinkedFile(t *testing.T) {
	h := newHost(t)
	trusted := h.project(`agent { model = "a" }`)
	alias := filepath.Join(t.TempDir(), "alias")
	h.NoErr(os.Symlink(h.Workspace, alias))
	h.Workspace = alias
	h.Equal(h.load().AgentSettings.Model, "a")

	h.Workspace = t.TempDir()
	h.NoErr(os.Symlink(trusted, h.projectFile()))
	h.loadFails("is not trusted")
}
