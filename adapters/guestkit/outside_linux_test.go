package guestkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/core/testkit"
)

// The module's path is not below this project's, so Go refuses it every internal package.
func TestAdapterInAnotherProjectUsesTheGuest(t *testing.T) {
	testkit.Require(t, "bwrap", "bash")
	is, module, workspace := is.New(t), t.TempDir(), t.TempDir()
	here, err := os.Getwd()
	is.NoErr(err)
	sums, err := os.ReadFile("go.sum")
	is.NoErr(err)
	goMod := fmt.Appendf(nil, `module example.test/adapter
		require %[1]s/adapters/guestkit v0.0.0
		replace %[1]s/adapters/guestkit => %[2]q
		replace %[1]s/core => %[3]q`, "github.com/parallel-cc/parallel-cc", here, filepath.Join(here, "../../core"))
	is.NoErr(os.CopyFS(module, os.DirFS("testdata/adapter")))
	is.NoErr(os.WriteFile(filepath.Join(module, "go.mod"), goMod, 0o644))
	is.NoErr(os.WriteFile(filepath.Join(module, "go.sum"), sums, 0o644))
	build := exec.Command("go", "build", "-mod=mod", "-o", "adapter", ".")
	build.Dir, build.Env = module, append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	run := exec.Command(filepath.Join(module, "adapter"), "bash", "-c",
		`echo "made in $PWD" >file; grep ^Seccomp: /proc/self/status; cat </dev/tcp/127.0.0.1/${HTTP_PROXY##*:}; exit 7`)
	run.Dir = workspace
	out, _ := run.CombinedOutput()
	is.Equal(string(out), "Seccomp:\t2\nrefused by the gateway\n")
	is.Equal(run.ProcessState.ExitCode(), 7)
	made, err := os.ReadFile(filepath.Join(workspace, "file"))
	is.NoErr(err)
	is.Equal(string(made), "made in /tmp/workspace\n")
}
