package e2b

import (
	"slices"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/control"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

const everywhere = "0.0.0.0/0"

// firewall turns a network policy into E2B's rules. Deny rules need no entry: core never
// gives this provider one that overlaps an allow rule, and all that is not allowed is denied.
func firewall(network policy.Network) control.Firewall {
	rules := control.Firewall{Deny: []string{everywhere}}
	if network.Offline {
		return rules
	}
	for _, rule := range network.Allow {
		if rule == (policy.HostRule{Wildcard: true}) {
			return control.Firewall{}
		}
		// E2B opens a domain's ports 80 and 443 together.
		rule.Port = 0
		if entry := rule.String(); rule.Host != "" && !slices.Contains(rules.Allow, entry) {
			rules.Allow = append(rules.Allow, entry)
		}
	}
	return rules
}
