package command

import (
	"cmp"
	"io"
	"log/slog"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/config"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/logging"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/outfit"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/fallback"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// setting is a workspace's configuration, and the providers that it makes.
type setting struct {
	Environment
	registry *fallback.Registry
}

func (inv *invocation) locate() (workspace.Location, error) {
	return workspace.Find(cmp.Or(inv.repo, "."), inv.host.Home)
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
	// A background holder's parent has said these already.
	if inv.parent == nil {
		for _, notice := range cfg.Notices {
			inv.console.Notice(notice)
		}
	}
	s := &setting{
		Environment: Environment{Host: inv.host, Config: cfg, Untrusted: outfit.Untrusted(cfg, root), Log: inv.logger(cfg.LogLevel)},
		registry:    &fallback.Registry{},
	}
	for _, provider := range inv.wiring.Providers {
		construct := func() (sandbox.Provider, error) { return provider.New(s.Environment), nil }
		if err := s.registry.Register(provider.Name, construct); err != nil {
			return nil, err
		}
	}
	return s, nil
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

func (inv *invocation) logger(level slog.Level) *slog.Logger {
	var w io.Writer = inv.parent
	if inv.parent == nil {
		w = inv.console.Writer(inv.console.Err)
	}
	return logging.New(w, level)
}

func (inv *invocation) notify(line string) {
	if inv.parent != nil {
		inv.parent.Notify(line)
	} else {
		inv.console.Notice(line)
	}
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
