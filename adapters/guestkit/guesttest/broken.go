package guesttest

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
	"github.com/parallel-cc/parallel-cc/core/sandboxtest"
)

// rerunVariable is set in the process whose test is meant to fail.
const rerunVariable = "PARALLEL_CC_TEST_BROKEN"

// Fails runs one check of the suite in another process, where t runs again,
// and passes if that fails with the complaint.
func Fails(t *testing.T, h sandboxtest.Harness, check, complaint string) {
	t.Helper()
	if os.Getenv(rerunVariable) != "" {
		sandboxtest.Run(t, h)
		return
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()+"/"+check), "/", "$/^") + "$"
	rerun := exec.Command(os.Args[0], "-test.run", pattern)
	rerun.Env = append(os.Environ(), rerunVariable+"=1")
	if out, err := rerun.CombinedOutput(); err == nil || !strings.Contains(string(out), complaint) {
		t.Fatalf("want the check %q to fail with %q, got %v:\n%s", check, complaint, err, out)
	}
}

// Claiming is a provider that claims one capability more than it has.
type Claiming struct {
	sandbox.Provider
	Claim policy.Capability
}

// Capabilities implements sandbox.Provider.
func (c Claiming) Capabilities() policy.Capabilities {
	return append(c.Provider.Capabilities(), c.Claim)
}
