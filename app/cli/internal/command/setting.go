package command

import (
	"cmp"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/providers"

	"github.com/urfave/cli/v2"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/config"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/logging"
	"github.com/parallel-cc/parallel-cc/app/runner"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// setting is a workspace's configuration, and the providers that it makes.
type setting struct {
	Host   runner.Host
	Config *config.Config
	Log    *slog.Logger
	// untrusted are the folders from which no host program may be taken.
	untrusted []string
	providers []sandbox.Provider
}

func (inv *invocation) locate() (runner.Workspace, error) {
	return inv.host.FindWorkspace(cmp.Or(inv.repo, "."))
}

// projectRoot is for commands that work anywhere. Where there is no workspace,
// the state folder stands in, which holds no project file and no program.
func (inv *invocation) projectRoot() (string, error) {
	location, err := inv.locate()
	if err != nil && inv.repo == "" {
		return inv.host.StateDir, nil
	}
	return location.Root, err
}

func (inv *invocation) configInput(root string) config.Input {
	cwd, _ := os.Getwd()
	return config.Input{
		Environ: inv.host.Environ, Home: inv.host.Home, Cwd: cmp.Or(cwd, root), Workspace: root,
		File: inv.configFile, Flags: inv.settings, Legacy: inv.legacy, Providers: inv.wiring.Providers, Agents: inv.wiring.Agents,
	}
}

func (inv *invocation) settingFor(root string) (*setting, error) {
	cfg, err := config.Load(inv.configInput(root))
	if err != nil {
		return nil, err
	}
	for _, notice := range cfg.Notices {
		inv.console.Notice(notice)
	}
	return inv.settingOf(cfg, root, inv.console.Writer(inv.console.Err)), nil
}

func (inv *invocation) settingOf(cfg *config.Config, root string, log io.Writer) *setting {
	s := &setting{Host: inv.host, Config: cfg, Log: logging.New(log, cfg.LogLevel), untrusted: runner.Workspace{Root: root}.WritableDirs(cfg.Policy.Filesystem)}
	for _, p := range cfg.Providers {
		s.providers = append(s.providers, p.New(s.environment(p)))
	}
	return s
}

func (s *setting) environment(p providers.Descriptor) providers.Environment {
	return providers.Environment{
		Environ: s.Host.Environ, Home: s.Host.Home, StateDir: filepath.Join(s.Host.StateDir, p.Name), Executable: s.Host.Executable,
		Untrusted: s.untrusted, Log: s.Log,
	}
}

// settingHere is for a command that takes no arguments.
func (inv *invocation) settingHere(c *cli.Context) (*setting, error) {
	if err := operands(c, 0); err != nil {
		return nil, err
	}
	root, err := inv.projectRoot()
	if err != nil {
		return nil, err
	}
	return inv.settingFor(root)
}

// operands refuses any number of arguments but want.
func operands(c *cli.Context, want int) error {
	if c.NArg() == want {
		return nil
	}
	what := c.Command.Name + " takes no arguments"
	if want > 0 {
		what = c.Command.Name + " takes " + c.Command.ArgsUsage
	}
	return usageError(c.Command.HelpName, what)
}
