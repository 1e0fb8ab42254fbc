package command

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/config"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/launch"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/ui"
	"github.com/parallel-cc/parallel-cc/core/fallback"
)

// plan is the JSON document of --dry-run.
type plan struct {
	Success   bool            `json:"success"`
	Provider  string          `json:"provider"`
	Skipped   []fallback.Skip `json:"skipped"`
	Workspace string          `json:"worktreePath"`
	// AllowedHosts has presets expanded, and the hosts of secrets added.
	AllowedHosts []string         `json:"allowedHosts"`
	Settings     []config.Setting `json:"settings"`
}

func (inv *invocation) showPlan(ctx context.Context, launcher *launch.Launcher) error {
	provider, skipped, err := launcher.Predict(ctx)
	if err != nil {
		return err
	}
	p := plan{
		Success: true, Provider: provider.Name(), Skipped: ui.OrEmpty(skipped), Workspace: launcher.Location.Root,
		AllowedHosts: []string{}, Settings: launcher.Config.Settings(),
	}
	if network := launcher.Outfit.Policy.Network; !network.Offline {
		for _, rule := range network.Allow {
			p.AllowedHosts = append(p.AllowedHosts, rule.String())
		}
	}
	if inv.json {
		return ui.JSON(inv.console, p)
	}

	for _, skip := range skipped {
		inv.console.Notice(skip.String())
	}
	hosts := strings.Join(p.AllowedHosts, ", ")
	if hosts == "" {
		hosts = "none"
	}
	inv.console.Print(inv.console.Out, fmt.Sprintf("Provider:   %s\nWorkspace:  %s\nHosts:      %s\n\n", p.Provider, ui.Path(p.Workspace), hosts))
	inv.showSettings(slices.DeleteFunc(p.Settings, func(s config.Setting) bool { return s.Value == "" }))
	return nil
}
