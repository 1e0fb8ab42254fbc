package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/fallback"
)

// ownFlag is a given flag that belongs to one provider.
type ownFlag struct{ provider, name string }

// ownFlags returns the first given flag of each provider.
func ownFlags(keys []key, flags Flags) []ownFlag {
	var own []ownFlag
	if flags.SrtSettings != "" {
		own = append(own, ownFlag{native, "--srt-settings"})
	}
	for _, k := range keys {
		if provider := k.provider(); provider != "" && len(k.flag.values) > 0 {
			own = append(own, ownFlag{provider, k.flag.name})
		}
	}
	return slices.CompactFunc(own, func(a, b ownFlag) bool { return a.provider == b.provider })
}

// choose restates the default provider and the chain where the command line
// implies more than it says.
func (s *stack) choose(in Input) error {
	var chain []string
	for _, name := range splitList(in.Flags.Fallback) {
		chain = append(chain, strings.ToLower(name))
	}
	chainTyped := len(chain) > 0
	selectAlone := func(provider, source string) {
		s.merged[keyProvider] = says(source, provider)
		if !chainTyped {
			s.merged[keyChain] = says(source)
		}
	}

	own := ownFlags(s.keys, in.Flags)
	switch named := strings.TrimSpace(in.Flags.Provider); {
	case strings.EqualFold(named, fallback.Auto):
	case in.Flags.Provider != "":
		selectAlone(named, "--provider")
	case len(own) > 0:
		// A provider that --fallback does not name sorts first.
		place := func(f ownFlag) int { return slices.Index(chain, f.provider) }
		slices.SortStableFunc(own, func(a, b ownFlag) int { return place(a) - place(b) })
		if len(own) > 1 && place(own[1]) < 0 {
			return advice.New(fmt.Sprintf("%s selects %s, but %s selects %s", own[0].name, own[0].provider, own[1].name, own[1].provider),
				fmt.Sprintf("Drop one of them, or give the order: --provider %s --fallback %s.", own[0].provider, own[1].provider))
		}
		selectAlone(own[0].provider, own[0].name)
	case in.Legacy && s.stated(keyAPIKey) && !s.stated(keyProvider) && (chainTyped || len(s.merged[keyChain].values) == 0):
		selectAlone(e2b, s.merged[keyAPIKey].source)
	}
	return nil
}

// noteIdleFlags tells of flags for a provider that will not be tried.
func (c *Config) noteIdleFlags(own []ownFlag) {
	pref := c.Preference
	for _, f := range own {
		tried := pref.First == f.provider || slices.Contains(pref.Chain, f.provider) ||
			pref.First == fallback.Auto && len(pref.Chain) == 0 && !slices.Contains(pref.OptIn, f.provider)
		// srt's settings become the policy of every provider.
		if !tried && f.name != "--srt-settings" {
			c.Notices = append(c.Notices, fmt.Sprintf("%s has no effect, because %s is not among the providers to try", f.name, f.provider))
		}
	}
}
