//go:build unix

package guesttest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// nobody is the ordinary user, and group, of tests that run as root.
const nobody = 65534

// RerunAsUser runs the tests that match pattern again as an ordinary user. Only
// root can, and for anyone else the first run already was that.
func RerunAsUser(t *testing.T, pattern string) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("these tests already run as an ordinary user")
	}
	// The build folder is private to root, so the user gets a copy of the binary.
	home := publicDir(t)
	binary := filepath.Join(home, "tests")
	self, err := os.ReadFile(os.Args[0])
	if err := errors.Join(err, os.WriteFile(binary, self, 0o755), os.Chown(home, nobody, nobody)); err != nil {
		t.Fatal(err)
	}

	rerun := exec.Command(binary, "-test.v", "-test.run", pattern)
	rerun.Dir = home
	rerun.Env = append(os.Environ(), "HOME="+home, "USER=nobody", "GOCOVERDIR="+home, guestVariable+"="+Guest(t))
	rerun.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	out, err := rerun.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Fatalf("as an ordinary user: %v\n%s", err, out)
	}
}
