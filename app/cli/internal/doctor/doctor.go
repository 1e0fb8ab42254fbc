// Package doctor examines this machine for all that a run needs.
package doctor

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/agent"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/config"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/egress"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/host"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/textfile"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/fallback"
	"github.com/parallel-cc/parallel-cc/core/hostexec"
	"github.com/parallel-cc/parallel-cc/core/hostfs"
	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Subject is the machine, as it is configured.
type Subject struct {
	Host      host.Host
	Config    *config.Config
	Untrusted []string
	Registry  *fallback.Registry
}

// Findings are the providers' states, and those of everything else.
type Findings struct {
	Providers []fallback.Report
	Checks    []sandbox.Health
}

// AnyProviderWorks reports whether a run has somewhere to go.
func (f Findings) AnyProviderWorks() bool {
	return slices.ContainsFunc(f.Providers, func(r fallback.Report) bool { return r.Health.Ready })
}

// Examine checks everything at once.
func Examine(ctx context.Context, s Subject) Findings {
	checks := []func() sandbox.Health{
		func() sandbox.Health { return s.git(ctx) },
		func() sandbox.Health {
			return s.program(ctx, "Claude Code", agent.Program, agent.InstallHint, "--version")
		},
		s.credential,
	}
	if runtime.GOOS == "windows" {
		checks = append(checks, func() sandbox.Health {
			return s.program(ctx, "WSL2", "wsl", "Run `wsl --install`. The Linux build then has the native provider.", "--status")
		})
	}

	findings := Findings{Checks: make([]sandbox.Health, len(checks))}
	var work sync.WaitGroup
	for i, check := range checks {
		work.Go(func() { findings.Checks[i] = check() })
	}
	findings.Providers = s.Registry.Discover(ctx)
	for i := range findings.Providers {
		report := &findings.Providers[i]
		if !report.Health.Ready || !report.Capabilities.Has(policy.CapLocalFiles) {
			continue
		}
		work.Go(func() {
			if err := s.trial(ctx, report.Name); err != nil {
				report.Health = sandbox.Health{Version: report.Health.Version, Reason: err.Error(), Remedy: advice.Hint(err)}
			}
		})
	}
	work.Wait()
	return findings
}

func (s Subject) program(ctx context.Context, title, name, remedy string, args ...string) sandbox.Health {
	health := sandbox.Health{Name: title, Reason: name + " is not on PATH", Remedy: remedy}
	search := s.Host.Getenv("PATH")
	program, err := hostexec.Find(name, search, s.Untrusted)
	if err != nil {
		return health
	}
	ctx, cancel := context.WithTimeout(ctx, fallback.ProbeTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = s.Host.Home, time.Second
	cmd.Env = append(slices.Clip(s.Host.Environ), "PATH="+hostexec.SafePath(search, s.Untrusted))
	out, err := cmd.Output()
	if err != nil {
		health.Reason = fmt.Sprintf("%s does not run: %v", program, err)
		return health
	}
	// wsl prints UTF-16.
	out, _ = textfile.Decode(out)
	version, _, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	version = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(version), name+" version "), " ("+title+")")
	return sandbox.Health{Name: title, Ready: true, Version: version}
}

func (s Subject) git(ctx context.Context) sandbox.Health {
	health := s.program(ctx, "git", "git", "Install git; --branch and change tracking need it.", "--version")
	if err := workspace.CheckGitVersion(health.Version); health.Ready && err != nil {
		health.Ready, health.Reason, health.Remedy = false, err.Error(), advice.Hint(err)
	}
	return health
}

func (s Subject) credential() sandbox.Health {
	access, err := agent.FindAccess(s.Host.Getenv, s.Host.Home, s.Config.Agent.AuthMethod)
	if err != nil {
		return sandbox.Health{Name: "credential", Reason: err.Error(), Remedy: advice.Hint(err)}
	}
	return sandbox.Health{Name: "credential", Ready: true, Version: access.String()}
}

// trial has a real command write a file, and looks for it from the host.
func (s Subject) trial(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	provider, err := s.Registry.Get(name)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "pcc-doctor-")
	if err == nil {
		defer func() { _ = hostfs.RemoveAll(dir) }()
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return advice.Wrap(err, "cannot make a temporary folder", "Set TMPDIR to a folder that you can write.")
	}
	gateway, err := egress.New(egress.Options{Network: policy.Network{Offline: true}})
	if err != nil {
		return err
	}
	defer gateway.Close()

	box, err := provider.Create(ctx, sandbox.Spec{
		Run: sandbox.RunID(strings.ToLower(rand.Text()[:12])), Files: sandbox.Files{Workspace: dir},
		Gateway: gateway, Notify: func(string) {},
	})
	if err != nil {
		return err
	}
	defer func() { _ = box.Destroy(context.WithoutCancel(ctx)) }()
	var output strings.Builder
	if _, err := box.Exec(ctx, sandbox.Command{Argv: []string{"sh", "-c", "echo >proof"}, Stderr: &output}); err != nil {
		return err
	}
	if _, err := os.Lstat(filepath.Join(dir, "proof")); err != nil {
		return advice.New("a test command could not write its workspace: "+output.String(), "Check that the sandbox has sh, and see docs/troubleshooting.md.")
	}
	return nil
}
