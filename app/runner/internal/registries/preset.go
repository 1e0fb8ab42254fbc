// Package registries replaces presets, such as @npm, by the registries that the user's
// own tools are set up to use. It knows no registry itself.
package registries

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"github.com/parallel-cc/parallel-cc/core/policy"
)

// Options describes the host.
type Options struct {
	// CacheDir is a private folder, which need not exist. Empty means no cache.
	CacheDir string
	Home     string
	Environ  []string
	// Writable are the folders that a sandbox can write. No tool is taken from them.
	Writable []string
}

// Expansion is a list of rules without presets.
type Expansion struct {
	Rules []policy.HostRule
	// Env has NAME=VALUE entries that point the tools inside the sandbox at the
	// same registries. They hold no credentials.
	Env []string
	// Settings do the same for the tools that take their registries only from a file.
	Settings []SettingsFile
	// Missing are the presets that stand for nothing, since the host has no working tool.
	Missing []policy.Preset
	// Warnings has a line for each tool that is installed but gave no answer.
	Warnings []string
}

// SettingsFile stands in for one of the user's that a sandbox cannot see. It holds no credentials.
type SettingsFile struct {
	// Name is slash-separated, and relative to the home.
	Name    string
	Content string
}

// tool is a package manager that can be asked for its registries.
type tool struct {
	// programs are its names, the preferred one first.
	programs []string
	// heeds reports whether a variable, named in upper case, can change the answer.
	heeds func(name string) bool
	ask   func(ctx context.Context, h host, program string) (answer, error)
	// check is a command that shows the user why the tool gives no answer.
	check string
}

// toolsOf returns nil for an unknown preset.
func toolsOf(preset policy.Preset) []tool {
	switch preset {
	case policy.PresetNPM:
		return []tool{npmTool(), yarnTool(), pnpmTool(), bunTool()}
	case policy.PresetGo:
		return []tool{goTool()}
	case policy.PresetPip:
		return []tool{pipTool()}
	case policy.PresetCargo:
		return []tool{cargoTool()}
	case policy.PresetMaven:
		return []tool{mavenTool()}
	}
	return nil
}

// Expand puts each preset's hosts in its place; other rules pass through. A
// tool that is absent or broken is no error, or it would stop every run that
// has the default allow list. Its preset is listed in Missing.
func Expand(ctx context.Context, rules []policy.HostRule, opts Options) (Expansion, error) {
	var result Expansion
	for i, rule := range rules {
		if rule.Preset == "" {
			result.Rules = append(result.Rules, rule)
			continue
		}
		if slices.Contains(rules[:i], rule) {
			continue
		}
		if err := result.add(ctx, newHost(opts), rule.Preset); err != nil {
			return Expansion{}, err
		}
	}
	return result, nil
}

func (e *Expansion) add(ctx context.Context, h host, preset policy.Preset) error {
	tools := toolsOf(preset)
	if tools == nil {
		return fmt.Errorf("unknown preset %q", preset)
	}
	var rules []policy.HostRule
	answered := false
	for i, t := range tools {
		found, err := t.answer(ctx, h)
		if ctx.Err() != nil {
			return fmt.Errorf("expanding %s: %w", preset, ctx.Err())
		}
		if err != nil && !errors.Is(err, exec.ErrNotFound) {
			e.Warnings = append(e.Warnings, fmt.Sprintf(
				"%s lacks the registries of %s, which gave no answer (%v). Run `%s` to see why.", preset, t.programs[0], err, t.check))
		}
		// Only the preset's own tool can say that it stands for no host on purpose.
		answered = answered || err == nil && (i == 0 || len(found.Rules) > 0)
		for _, rule := range found.Rules {
			if !slices.Contains(rules, rule) {
				rules = append(rules, rule)
			}
		}
		e.Env, e.Settings = append(e.Env, found.Env...), append(e.Settings, found.Settings...)
	}
	if !answered {
		e.Missing = append(e.Missing, preset)
	}
	e.Rules = append(e.Rules, rules...)
	return nil
}

func (t tool) answer(ctx context.Context, h host) (answer, error) {
	program, err := h.find(h.getenv("PATH"), t.programs...)
	if err != nil {
		return answer{}, err
	}
	slot := newCacheSlot(h, t, program)
	if found, ok := slot.load(); ok {
		return found, nil
	}
	found, err := t.ask(ctx, h, program)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return answer{}, err
	}
	found.Files = append(found.Files, program)
	slot.store(found)
	return found, nil
}
