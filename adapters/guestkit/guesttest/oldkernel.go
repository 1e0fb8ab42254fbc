package guesttest

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// RerunWithoutLandlock runs the tests that match pattern again, with guests that
// guard Unix sockets as they must on a kernel whose Landlock does not cover them.
func RerunWithoutLandlock(t *testing.T, pattern string) {
	t.Helper()
	rerun := exec.Command(os.Args[0], "-test.v", "-test.run", pattern)
	rerun.Env = append(os.Environ(), "PARALLEL_CC_TEST_WITHOUT=landlock", guestVariable+"="+Guest(t))
	out, err := rerun.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Fatalf("without Landlock: %v\n%s", err, out)
	}
}
