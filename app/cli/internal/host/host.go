// Package host holds the facts about this machine and process that everything else is given.
package host

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/config"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostexec"
)

// Host is where parallel-cc runs. Its paths are absolute.
type Host struct {
	Environ  []string
	Home     string
	StateDir string
	// Executable is this program, with links resolved.
	Executable string
}

// Current describes this process.
func Current() (Host, error) {
	h := Host{Environ: os.Environ()}
	var err error
	if h.Home, err = os.UserHomeDir(); err != nil || !filepath.IsAbs(h.Home) {
		return h, advice.New("your home folder is not known, so its credentials could not be hidden", "Set HOME to its full path.")
	}
	if h.StateDir, err = config.StateDir(h.Environ, h.Home); err != nil {
		return h, err
	}
	if h.Executable, err = os.Executable(); err == nil && runtime.GOOS != "linux" {
		h.Executable, err = filepath.EvalSymlinks(h.Executable)
	}
	if err != nil {
		return h, advice.Wrap(err, "cannot find parallel-cc's own program", "Start it by its full path.")
	}
	return h, nil
}

// Getenv returns a variable's value, or "".
func (h Host) Getenv(name string) string { return hostexec.Getenv(h.Environ, name) }
