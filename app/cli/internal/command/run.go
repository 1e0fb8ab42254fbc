package command

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/launch"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/outfit"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

func (inv *invocation) run(c *cli.Context) error {
	req, err := inv.runRequest(c.Args().Slice())
	if err != nil {
		return err
	}
	return inv.start(c.Context, req)
}

func (inv *invocation) create(c *cli.Context) error {
	if err := operands(c, 0); err != nil {
		return err
	}
	req := request{tasks: []launch.Task{{Branch: inv.branch, Logged: true}}}
	if s := inv.settings; s.Model+s.MaxTurns+s.Budget+s.AuthMethod != "" {
		req.agent = outfit.Attended
	}
	return inv.start(c.Context, req)
}

// start decides which process holds the run, and in what manner.
func (inv *invocation) start(ctx context.Context, req request) error {
	location, err := inv.locate()
	if err != nil {
		return err
	}
	s, err := inv.settingFor(location.Root)
	if err != nil {
		return err
	}
	if req.many && len(req.tasks) > 1 && req.batch.MaxConcurrent > 1 && len(s.Config.Policy.Network.Publish) > 0 {
		return advice.New("tasks that run side by side cannot publish the same port", "Drop --publish, or pass --max-concurrent 1.")
	}
	keep := req.idle() || !s.Config.AutoCleanup && !req.many
	background := keep || inv.detach
	if background && inv.parent == nil && !inv.dryRun {
		return inv.startHolder(ctx, req)
	}

	launcher, err := launch.New(ctx, launch.Options{
		Host: inv.host, Config: s.Config, Location: location, Registry: s.registry, Agent: req.agent,
		WithChanges: inv.withChanges,
		Track:       background || inv.json || req.agent != outfit.NoAgent,
		OnTerminal:  !background && !inv.json && req.agent != outfit.Unattended && inv.console.Interactive(),
		Notify:      inv.notify, Log: s.Log,
	}, req.tasks)
	switch {
	case err != nil:
		return err
	case inv.dryRun:
		return inv.showPlan(ctx, launcher)
	case req.many:
		return inv.runMany(ctx, launcher, req)
	case background:
		return inv.hold(ctx, launcher, req, keep)
	default:
		return inv.runInForeground(ctx, launcher, req.tasks[0])
	}
}
