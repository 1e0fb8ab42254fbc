package command

import (
	"cmp"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/config"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/logging"
	"github.com/parallel-cc/parallel-cc/app/runner"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// setting is a workspace's configuration, and the providers that it makes.
type setting struct {
	Environment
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
		File: inv.configFile, Flags: inv.settings, Legacy: inv.legacy, Providers: inv.providerNames(),
	}
}

func (inv *invocation) providerNames() []string {
	var names []string
	for _, provider := range inv.wiring.Providers {
		names = append(names, provider.Name)
	}
	return names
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
	s := &setting{Environment: Environment{
		Host: inv.host, Config: cfg, Untrusted: runner.Workspace{Root: root}.WritableDirs(cfg.Policy.Filesystem), Log: logging.New(log, cfg.LogLevel),
	}}
	for _, provider := range inv.wiring.Providers {
		s.providers = append(s.providers, provider.New(s.Environment))
	}
	return s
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
	return advice.New(what, "See `"+c.Command.HelpName+" --help`.")
}
