//go:build unix

package hostexec_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/parallel-cc/parallel-cc/core/hostexec"
)

func TestFindPassesOverWhatASandboxControls(t *testing.T) {
	root := t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	for _, dir := range []string{"safe", "work/bin", "work-other", "into", "through"} {
		equal(t, os.MkdirAll(at(dir), 0o755), nil)
	}
	for _, program := range []string{"safe/tool", "work/bin/tool", "work-other/tool"} {
		equal(t, os.WriteFile(at(program), []byte("#!/bin/sh\n"), 0o755), nil)
	}
	equal(t, os.Symlink("../work/bin/tool", at("into/tool")), nil)
	equal(t, os.Symlink(at("work/hop"), at("through/tool")), nil)
	equal(t, os.Symlink(at("safe/tool"), at("work/hop")), nil)
	equal(t, os.Symlink("work/bin", at("alias")), nil)
	equal(t, os.Symlink("work", at("work-link")), nil)

	for _, dir := range []string{"work/bin", "into", "through", "alias"} {
		t.Run(dir, func(t *testing.T) {
			list := at(dir) + ":" + at("work-other")
			found, err := hostexec.Find("tool", list, nil)
			equal(t, err, nil)
			equal(t, found, at(dir+"/tool"))

			found, err = hostexec.Find("tool", list, []string{at("work-link")})
			equal(t, err, nil)
			equal(t, found, at("work-other/tool"))
		})
	}

	t.Chdir(at("safe"))
	_, err := hostexec.Find("tool", ":.:../safe", nil)
	equal(t, errors.Is(err, exec.ErrNotFound), true)
}

func TestSafePath(t *testing.T) {
	work, other := t.TempDir(), t.TempDir()
	equal(t, hostexec.SafePath(".:"+work+"/not-yet::"+other+":", []string{work}), other)
	equal(t, hostexec.SafePath(work, []string{work}), os.DevNull)
}

func TestTheLastEntryOfAVariableCounts(t *testing.T) {
	environ := []string{"A=1", "AB=2", "A=3=4", "EMPTY=", "BARE"}
	equal(t, hostexec.Getenv(environ, "A"), "3=4")
	_, empty := hostexec.LookupEnv(environ, "EMPTY")
	_, bare := hostexec.LookupEnv(environ, "BARE")
	equal(t, empty && !bare, true)
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}
