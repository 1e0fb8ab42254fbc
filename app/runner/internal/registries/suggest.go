package registries

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/parallel-cc/parallel-cc/core/policy"
)

// suggestTimeout is short: a run's summary waits for the tools, and can do without them.
const suggestTimeout = 5 * time.Second

// Suggester finds the preset that a blocked host belongs to. It asks the tools
// at its first use, and contacts no registry: the user has allowed none of these.
type Suggester struct {
	presets []policy.Preset
	hosts   func() [][]policy.HostRule
}

// NewSuggester considers the presets that stated lacks.
func NewSuggester(stated []policy.HostRule, opts Options) *Suggester {
	s := &Suggester{presets: slices.DeleteFunc(
		[]policy.Preset{policy.PresetNPM, policy.PresetGo, policy.PresetPip, policy.PresetCargo, policy.PresetMaven},
		func(preset policy.Preset) bool { return slices.Contains(stated, policy.HostRule{Preset: preset}) })}
	s.hosts = sync.OnceValue(func() [][]policy.HostRule {
		ctx, cancel := context.WithTimeout(context.Background(), suggestTimeout)
		defer cancel()
		h, hosts := newHost(opts), make([][]policy.HostRule, len(s.presets))
		h.offline = true
		var asking sync.WaitGroup
		for i, preset := range s.presets {
			asking.Go(func() {
				for _, t := range toolsOf(preset) {
					found, _ := t.answer(ctx, h)
					hosts[i] = slices.Concat(hosts[i], found.Rules, found.Defaults)
				}
			})
		}
		asking.Wait()
		return hosts
	})
	return s
}

// PresetOf returns "" unless exactly one preset has the host: a company's mirror often serves every tool.
// A nil Suggester knows no preset.
func (s *Suggester) PresetOf(host policy.Host, port policy.Port) (found policy.Preset) {
	if s == nil {
		return ""
	}
	for i, rules := range s.hosts() {
		if !slices.ContainsFunc(rules, func(rule policy.HostRule) bool { return rule.Matches(host, port) }) {
			continue
		}
		if found != "" {
			return ""
		}
		found = s.presets[i]
	}
	return found
}
