// Package registries replaces @npm, @go and @pip by the registries that the user's
// own tools are set up to use. It knows no registry itself.
package registries

import (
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
	// Missing are the presets that stand for nothing, since the host has no working tool.
	Missing []policy.Preset
	// Warnings has a line for each tool that is installed but gave no answer.
	Warnings []string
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

func toolOf(preset policy.Preset) (tool, bool) {
	switch preset {
	case policy.PresetNPM:
		return npmTool(), true
	case policy.PresetGo:
		return goTool(), true
	case policy.PresetPip:
		return pipTool(), true
	}
	return tool{}, false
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
		t, known := toolOf(rule.Preset)
		if !known {
			return Expansion{}, fmt.Errorf("unknown preset %q", rule.Preset)
		}
		found, err := t.answer(ctx, newHost(opts))
		if ctx.Err() != nil {
			return Expansion{}, fmt.Errorf("expanding %s: %w", rule.Preset, ctx.Err())
		}
		if err != nil {
			result.Missing = append(result.Missing, rule.Preset)
		}
		if err != nil && !errors.Is(err, exec.ErrNotFound) {
			result.Warnings = append(result.Warnings, fmt.Sprintf(
				"%s stands for no host, as %s gave no answer (%v). Run `%s` to see why.", rule.Preset, t.programs[0], err, t.check))
		}
		result.Rules = append(result.Rules, found.Rules...)
		result.Env = append(result.Env, found.Env...)
	}
	return result, nil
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
	if err != nil {
		return answer{}, err
	}
	found.Files = append(found.Files, program)
	slot.store(found)
	return found, nil
}
