//go:build official

package docker

import (
	"os"
	"testing"

	"github.com/matryer/is"
)

// TestOfficialImage downloads packages for minutes, so only docker/test-image.sh runs it.
func TestOfficialImage(t *testing.T) {
	is, r := is.New(t), newRig(t)
	// Without an executable, the image's own guest must serve.
	r.config.Image, r.config.Executable, r.config.Environ = "", "", os.Environ()
	is.NoErr(New(r.config).BuildImage(t.Context(), BuildOptions{
		Base: os.Getenv("PARALLEL_CC_TEST_BASE"), GoBase: os.Getenv("PARALLEL_CC_TEST_GO_BASE"), Network: networkHost,
	}, os.Stderr))

	t.Log(sh(t, r.create(newSpec(tempDir(t))), `set -e
		claude --version; node --version; git --version; pip --version; make --version | head -n 1
		python3 -m venv ~/venv
		echo 'int main(void) { return 0; }' | cc -x c -o built - && ./built`))
	r.conforms(t)
}
