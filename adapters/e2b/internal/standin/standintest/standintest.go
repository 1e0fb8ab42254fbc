// Package standintest starts a stand-in for one test.
package standintest

import (
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/standin"
)

// Key is the made-up API key that the stand-in accepts.
const Key = "e2b_00112233445566778899aabbccddeeff00112233"

// Start fills in the key and the folder, and closes the server after the test.
func Start(tb testing.TB, options standin.Options) *standin.Server {
	tb.Helper()
	NeedLinux(tb, "bwrap", "perl")
	options.Key, options.Dir = Key, tb.TempDir()
	server, err := standin.Start(options)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(server.Close)
	return server
}

// NeedLinux ends a test that is not on a Linux with these programs.
func NeedLinux(tb testing.TB, programs ...string) {
	tb.Helper()
	if runtime.GOOS != "linux" {
		tb.Skip("the stand-in needs Linux")
	}
	for _, program := range programs {
		_, err := exec.LookPath(program)
		Need(tb, err)
	}
}

// Need skips a test over a missing tool, except in CI, where it fails.
func Need(tb testing.TB, missing error) {
	tb.Helper()
	if missing != nil && os.Getenv("CI") == "true" {
		tb.Fatal(missing)
	} else if missing != nil {
		tb.Skip(missing)
	}
}
