// Package outfit completes a configured policy with presets, secrets and the
// agent's access, and fits each sandbox with the proxy that enforces it.
package outfit

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/agent"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/config"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/egress"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/host"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/preset"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

// AgentUse says what a run does with Claude Code.
type AgentUse int

// The uses.
const (
	NoAgent AgentUse = iota
	// Unattended is a run with a prompt.
	Unattended
	// Attended is Claude Code as the user's own command, whose transcripts are kept.
	Attended
)

// Options describe the runs to outfit.
type Options struct {
	Host   host.Host
	Config *config.Config
	// Root is the user's workspace.
	Root   string
	Agent  AgentUse
	Notify func(string)
	Log    *slog.Logger
}

// Outfit is what all runs of one command line share.
type Outfit struct {
	// Policy is the one that providers get.
	Policy policy.Policy

	opts    Options
	secrets []egress.Secret
	access  agent.Access
	missing []policy.Preset
	env     []string
}

// New resolves all that can fail the same way on every provider.
func New(ctx context.Context, opts Options) (*Outfit, error) {
	o := &Outfit{Policy: opts.Config.Policy, opts: opts, env: harmless(opts.Host.Environ)}
	if err := opts.Config.CheckSecrets(); err != nil {
		return nil, err
	}
	if err := o.expandPresets(ctx); err != nil {
		return nil, err
	}
	o.Policy.Secrets = nil
	for _, secret := range opts.Config.Policy.Secrets {
		o.addSecret(secret, opts.Host.Getenv(secret.Name))
	}
	if opts.Agent != NoAgent {
		if err := o.addAgent(); err != nil {
			return nil, err
		}
	}
	// Tools do not use a proxy for localhost, so a rule for one of its ports must bring that port in.
	network := &o.Policy.Network
	for _, rule := range network.Allow {
		if rule.Host.IsLocalhost() && !rule.Wildcard && rule.Port != 0 && !slices.Contains(network.HostPorts, rule.Port) {
			network.HostPorts = append(slices.Clip(network.HostPorts), rule.Port)
		}
	}
	return o, nil
}

// harmless picks the locale and terminal variables, which alone are inherited.
func harmless(environ []string) []string {
	names := []string{"LANG", "LANGUAGE", "TZ", "TERM", "COLORTERM", "TERM_PROGRAM", "NO_COLOR"}
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(names, name) && !isLocaleCategory(name)
	})
}

// isLocaleCategory names each one: ssh passes any LC_ variable, so people put other things there.
func isLocaleCategory(name string) bool {
	category, ok := strings.CutPrefix(name, "LC_")
	return ok && slices.Contains([]string{"ALL", "COLLATE", "CTYPE", "MESSAGES", "MONETARY", "NUMERIC", "TIME"}, category)
}

// Untrusted lists the host folders that a sandbox under cfg can write.
func Untrusted(cfg *config.Config, root string) []string {
	dirs := []string{root}
	for _, rule := range cfg.Policy.Filesystem.AllowWrite {
		dirs = append(dirs, rule.Base)
	}
	return dirs
}

func (o *Outfit) expandPresets(ctx context.Context) error {
	network := &o.Policy.Network
	if network.Offline {
		network.Allow, network.Deny = nil, nil
		return nil
	}
	opts := preset.Options{
		CacheDir: filepath.Join(o.opts.Host.StateDir, "presets"),
		Home:     o.opts.Host.Home,
		Environ:  o.opts.Host.Environ,
		Writable: Untrusted(o.opts.Config, o.opts.Root),
	}
	allow, err := preset.Expand(ctx, network.Allow, opts)
	if err != nil {
		return err
	}
	deny, err := preset.Expand(ctx, network.Deny, opts)
	if err != nil {
		return err
	}
	if len(deny.Missing) > 0 {
		return advice.New(fmt.Sprintf("cannot deny %s: this machine has no working tool to say which hosts that means", deny.Missing[0]),
			"Install the tool, or name the hosts in the deny list.")
	}
	for _, warning := range allow.Warnings {
		o.opts.Notify(warning)
	}
	network.Allow, network.Deny, o.missing = allow.Rules, deny.Rules, allow.Missing
	o.env = append(o.env, allow.Env...)
	return nil
}

// addSecret also allows the secret's hosts.
func (o *Outfit) addSecret(secret policy.Secret, value string) {
	o.Policy.Secrets = append(o.Policy.Secrets, secret)
	o.secrets = append(o.secrets, egress.Secret{Name: secret.Name, Value: value, Hosts: secret.Hosts})
	for _, rule := range secret.Hosts {
		if allow := o.Policy.Network.Allow; !slices.Contains(allow, rule) && !slices.Contains(allow, policy.HostRule{Host: rule.Host, Wildcard: rule.Wildcard}) {
			o.Policy.Network.Allow = append(slices.Clip(allow), rule)
		}
	}
}

func (o *Outfit) addAgent() error {
	// What the user passes to the command is what Claude Code would see, so it counts first.
	given := host.Host{Environ: slices.Concat(o.opts.Host.Environ, o.opts.Config.Env)}
	var err error
	if o.access, err = agent.FindAccess(given.Getenv, o.opts.Host.Home, o.opts.Config.Agent.AuthMethod); err != nil {
		return err
	}
	endpoint := o.access.Endpoint
	if verdict, refused := o.Policy.Network.Refuses(endpoint.Host, endpoint.Port); refused {
		return advice.New(fmt.Sprintf("Claude Code could not reach %s: %s", endpoint, verdict.Reason),
			"Drop --offline or that deny rule. To allow the API alone, set allow = [] in the network block.")
	}
	// The user's own secret of that name keeps its hosts, and gains the API's.
	if i := slices.IndexFunc(o.secrets, func(s egress.Secret) bool { return s.Name == o.access.Variable }); i >= 0 {
		secret := o.Policy.Secrets[i]
		secret.Hosts = append(slices.Clip(secret.Hosts), endpoint)
		o.secrets, o.Policy.Secrets = slices.Delete(o.secrets, i, i+1), slices.Delete(o.Policy.Secrets, i, i+1)
		o.addSecret(secret, o.access.Value)
		return nil
	}
	o.addSecret(policy.Secret{Name: o.access.Variable, Hosts: []policy.HostRule{endpoint}, MayReveal: true}, o.access.Value)
	return nil
}
