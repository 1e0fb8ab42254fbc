// Package standintest starts a stand-in for one test.
package standintest

import (
	"runtime"
	"testing"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/standin"
	"github.com/parallel-cc/parallel-cc/core/testkit"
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
	testkit.Require(tb, programs...)
}
