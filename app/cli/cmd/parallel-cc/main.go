// Command parallel-cc runs Claude Code, or any command, in a sandbox. This is
// the only place that names the adapters.
package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/parallel-cc/parallel-cc/adapters/docker"
	"github.com/parallel-cc/parallel-cc/adapters/e2b"
	"github.com/parallel-cc/parallel-cc/adapters/native"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/command"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// version is set by the linker in a release.
var version string

func main() {
	if exit, ok := docker.Guest(os.Args); ok {
		os.Exit(exit)
	}
	os.Exit(command.Main(os.Args[1:], wiring()))
}

func wiring() command.Wiring {
	return command.Wiring{
		Version: currentVersion,
		Providers: []command.Provider{
			{Name: native.Name, New: func(env command.Environment) sandbox.Provider { return newNative(env) }},
			{Name: docker.Name, New: func(env command.Environment) sandbox.Provider { return newDocker(env) }},
			{Name: e2b.Name, New: func(env command.Environment) sandbox.Provider { return newE2B(env) }},
		},
		BuildImage: func(ctx context.Context, env command.Environment, opts command.ImageOptions, progress io.Writer) error {
			return newDocker(env).BuildImage(ctx, docker.BuildOptions{
				Base: opts.Base, GoBase: opts.GoBase, ClaudeVersion: opts.ClaudeVersion, Network: opts.Network, NoCache: opts.NoCache,
			}, progress)
		},
	}
}

func currentVersion() string {
	info, ok := debug.ReadBuildInfo()
	if version != "" || !ok {
		return cmp.Or(version, "devel")
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			return fmt.Sprintf("%.7s", setting.Value)
		}
	}
	return strings.Trim(info.Main.Version, "()")
}

func newNative(env command.Environment) *native.Provider {
	return native.New(native.Config{
		Engine: native.Engine(env.Config.Native.Engine), SrtPath: env.Config.Native.SrtPath,
		Home: env.Host.Home, Environ: env.Host.Environ, Untrusted: env.Untrusted,
		StateDir: filepath.Join(env.Host.StateDir, native.Name), Executable: env.Host.Executable, Log: env.Log,
	})
}

func newDocker(env command.Environment) *docker.Provider {
	settings := env.Config.Docker
	return docker.New(docker.Config{
		Image: settings.Image, Network: settings.Network, MemoryBytes: settings.MemoryBytes, CPUs: settings.CPUs,
		Host: settings.Host, Context: settings.Context,
		Home: env.Host.Home, Environ: env.Host.Environ, Untrusted: env.Untrusted,
		StateDir: filepath.Join(env.Host.StateDir, docker.Name), Executable: env.Host.Executable, Log: env.Log,
	})
}

func newE2B(env command.Environment) *e2b.Provider {
	settings := env.Config.E2B
	return e2b.New(e2b.Config{
		APIKey: settings.APIKey, Template: settings.Template, Timeout: settings.Timeout,
		Domain: settings.Domain, APIURL: settings.APIURL, SandboxURL: settings.SandboxURL, Log: env.Log,
	})
}
