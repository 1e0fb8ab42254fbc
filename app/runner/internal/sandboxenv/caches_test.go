//go:build unix

package sandboxenv

import (
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func TestOnlyLocationsInTheHomeAreFollowed(t *testing.T) {
	is := is.New(t)
	opts := Options{Home: "/home/me", Root: "/home/me/project", Environ: []string{
		"GOPATH=/home/me/code:/opt/go", "CARGO_HOME=/usr/local/cargo", "GOCACHE=relative", "GOMODCACHE=/home/me/../other",
		"XDG_CACHE_HOME=/home/me", "PIP_CACHE_DIR=/home/me/.config", "UV_CACHE_DIR=/home/me/.cache/uv", "DENO_DIR=/home/me/project/.deno",
	}}
	usual := opts.cacheFolders(false)
	moved := slices.DeleteFunc(opts.cacheFolders(true), func(folder string) bool {
		return slices.Contains(usual, folder) || strings.HasPrefix(folder, "Library/")
	})
	is.Equal(moved, []string{"code/pkg"})

	is.Equal(opts.locations(sandbox.Info{Home: "/fresh"}), nil)
	is.Equal(opts.locations(sandbox.Info{Home: "/h", Private: "/p"}), []string{
		"XDG_CACHE_HOME=/h", "DENO_DIR=/h/project/.deno", "GOPATH=/h/code", "PIP_CACHE_DIR=/h/.config", "UV_CACHE_DIR=/h/.cache/uv",
	})
}
