//go:build unix

package workspace_test

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/parallel-cc/parallel-cc/app/internal/gittest"
)

const oldGitVariable = "PARALLEL_CC_TEST_OLD_GIT"

func underOldGit() bool { return os.Getenv(oldGitVariable) != "" }

// TestEverythingWithTheOldestGit runs this package's tests again, with Ubuntu 22.04's git on the host and in the sandboxes.
func TestEverythingWithTheOldestGit(t *testing.T) {
	if underOldGit() {
		if version := newFolder(t).sh("git version"); !strings.HasPrefix(version, "git version 2.34.") {
			t.Fatalf("the tests ran with %s", version)
		}
		return
	}
	t.Parallel()
	bin := gittest.Install(t, "2.34")
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), "-test.gocoverdir="+flag.Lookup("test.gocoverdir").Value.String())
	cmd.Env = append(os.Environ(), oldGitVariable+"=1", "PATH="+bin+":"+os.Getenv("PATH"))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
