package command

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/ui"
	"github.com/parallel-cc/parallel-cc/app/internal/plaintext"
	"github.com/parallel-cc/parallel-cc/app/runner"
	"github.com/parallel-cc/parallel-cc/core/fallback"
	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// state is the JSON of a provider, an engine or another thing that doctor checks.
type state struct {
	Name         string              `json:"name"`
	Version      string              `json:"version"`
	Available    bool                `json:"available"`
	Reason       string              `json:"reason"`
	Remedy       string              `json:"remedy"`
	Capabilities policy.Capabilities `json:"capabilities,omitzero"`
	Engines      []state             `json:"engines,omitempty"`
}

func stateOf(health sandbox.Health) state {
	s := state{Name: health.Name, Version: health.Version, Available: health.Ready, Reason: health.Reason, Remedy: health.Remedy}
	for _, engine := range health.Engines {
		s.Engines = append(s.Engines, stateOf(engine))
	}
	return s
}

func providerStates(reports []fallback.Report) []state {
	states := make([]state, len(reports))
	for i, report := range reports {
		states[i] = stateOf(report.Health)
		states[i].Name, states[i].Capabilities = report.Name, ui.OrEmpty(report.Capabilities)
	}
	return states
}

func (inv *invocation) showStates(states []state, indent string) {
	colors := inv.console.Palette(inv.console.Out)
	for _, s := range states {
		mark := colors.Bad("unavailable")
		if s.Available {
			mark = colors.Good("ok")
		}
		lines := []string{indent + colors.Bold(s.Name) + ": " + mark}
		if s.Version != "" {
			lines[0] += " (" + plaintext.Line(s.Version, 200) + ")"
		}
		details := []string{s.Reason, s.Remedy}
		// A provider with engines has the reason of one of them, which follows.
		if len(s.Engines) > 0 {
			details = nil
		}
		if len(s.Capabilities) > 0 {
			details = append(details, "can: "+strings.Trim(fmt.Sprint(s.Capabilities), "[]"))
		}
		for _, detail := range details {
			if detail != "" {
				lines = append(lines, indent+"  "+plaintext.Clean(detail))
			}
		}
		inv.console.Print(inv.console.Out, ui.Lines(lines))
		inv.showStates(s.Engines, indent+"  ")
	}
}

func (inv *invocation) providers(c *cli.Context) error {
	s, err := inv.settingHere(c)
	if err != nil {
		return err
	}
	registry, err := fallback.RegistryOf(s.providers...)
	if err != nil {
		return err
	}
	discover := registry.Discover
	if inv.available {
		discover = registry.Available
	}
	states := providerStates(discover(inv.untilSignal(c.Context)))
	if inv.json {
		return ui.JSON(inv.console, struct {
			Providers []state `json:"providers"`
		}{states})
	}
	if len(states) == 0 {
		inv.console.Notice("no provider works here; `parallel-cc doctor` says why")
	}
	inv.showStates(states, "")
	return nil
}

func (inv *invocation) doctor(c *cli.Context) error {
	s, err := inv.settingHere(c)
	if err != nil {
		return err
	}
	root, err := inv.projectRoot()
	if err != nil {
		return err
	}
	findings, err := runner.Examine(inv.untilSignal(c.Context), s.options(runner.Workspace{Root: root}))
	if err != nil {
		return err
	}
	document := struct {
		Success   bool     `json:"success"`
		Providers []state  `json:"providers"`
		Checks    []state  `json:"checks"`
		Config    []string `json:"config"`
	}{Providers: providerStates(findings.Providers), Config: ui.OrEmpty(s.Config.Files)}
	document.Success = slices.ContainsFunc(document.Providers, func(p state) bool { return p.Available })
	for _, check := range findings.Checks {
		document.Checks = append(document.Checks, stateOf(check))
	}

	if inv.json {
		err = ui.JSON(inv.console, document)
	} else {
		inv.showStates(append(document.Providers, document.Checks...), "")
		inv.console.Print(inv.console.Out, fmt.Sprintf("config: %s\n", configInUse(s.Config)))
	}
	if err == nil && !document.Success {
		inv.console.Problem("no provider works here", "Apply one of the remedies above.")
		return exitError(1)
	}
	return err
}
