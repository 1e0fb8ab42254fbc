//go:build unix

package hostexec_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/hostexec"
)

func TestFindPassesOverWhatASandboxControls(t *testing.T) {
	root := t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	setup := is.New(t)
	for _, dir := range []string{"safe", "work/bin", "work-other", "into", "through"} {
		setup.NoErr(os.MkdirAll(at(dir), 0o755))
	}
	for _, program := range []string{"safe/tool", "work/bin/tool", "work-other/tool"} {
		setup.NoErr(os.WriteFile(at(program), []byte("#!/bin/sh\n"), 0o755))
	}
	setup.NoErr(os.Symlink("../work/bin/tool", at("into/tool")))
	setup.NoErr(os.Symlink(at("work/hop"), at("through/tool")))
	setup.NoErr(os.Symlink(at("safe/tool"), at("work/hop")))
	setup.NoErr(os.Symlink("work/bin", at("alias")))
	setup.NoErr(os.Symlink("work", at("work-link")))

	for _, dir := range []string{"work/bin", "into", "through", "alias"} {
		t.Run(dir, func(t *testing.T) {
			is := is.New(t)
			list := at(dir) + ":" + at("work-other")
			found, err := hostexec.Find("tool", list, nil)
			is.NoErr(err)
			is.Equal(found, at(dir+"/tool"))

			found, err = hostexec.Find("tool", list, []string{at("work-link")})
			is.NoErr(err)
			is.Equal(found, at("work-other/tool"))
		})
	}

	t.Chdir(at("safe"))
	_, err := hostexec.Find("tool", ":.:../safe", nil)
	setup.True(errors.Is(err, exec.ErrNotFound))
}

func TestSafePath(t *testing.T) {
	is := is.New(t)
	work, other := t.TempDir(), t.TempDir()
	is.Equal(hostexec.SafePath(".:"+work+"/not-yet::"+other+":", []string{work}), other)
	is.Equal(hostexec.SafePath(work, []string{work}), os.DevNull)
}
