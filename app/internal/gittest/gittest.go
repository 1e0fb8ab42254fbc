// Package gittest gives tests a real git of an old version.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/parallel-cc/parallel-cc/core/testkit"
)

// Install returns the folder that holds git of a version such as "2.34". The first
// call has micromamba fetch it from conda-forge, into the user's cache. Without
// micromamba the test is skipped, except in CI, where it fails.
func Install(t testing.TB, version string) (bin string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("old versions of git are tested on Linux")
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	prefix := filepath.Join(cache, "parallel-cc-tests", "git-"+version)
	bin = filepath.Join(prefix, "bin")
	installed := func() bool {
		out, err := exec.Command(filepath.Join(bin, "git"), "version").Output()
		return err == nil && strings.HasPrefix(string(out), "git version "+version+".")
	}
	if installed() {
		return bin
	}
	testkit.Require(t, "micromamba")
	out, err := exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", "git="+version).CombinedOutput()
	if err != nil || !installed() {
		t.Fatalf("cannot install git %s: %v\n%s", version, err, out)
	}
	return bin
}
