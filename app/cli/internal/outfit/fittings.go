package outfit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/agent"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/egress"
	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Fittings implements run.Fittings for one sandbox.
type Fittings struct {
	sandbox.Gateway
	proxy    *egress.Proxy
	outfit   *Outfit
	provider string
	can      policy.Capabilities
	notify   func(string)
	// listsHosts is set under the rule "*", whose user wants to know what to list instead.
	listsHosts bool
	// program is Claude Code's path on the host, where the sandbox runs the host's programs.
	program string
}

// Fit returns the fittings for a sandbox of provider.
func (o *Outfit) Fit(provider sandbox.Provider, notify func(string)) (*Fittings, error) {
	f := &Fittings{outfit: o, provider: provider.Name(), can: provider.Capabilities(), notify: notify}
	var err error
	if o.opts.Agent != NoAgent && f.can.Has(policy.CapHostTools) {
		if f.program, err = agent.Locate(o.opts.Host.Getenv("PATH")); err != nil {
			return nil, err
		}
	}

	network, everywhere := o.Policy.Network, policy.HostRule{Wildcard: true}
	f.listsHosts = slices.Contains(network.Allow, everywhere)
	if !f.can.Has(policy.CapAllowList) {
		// The network is open anyway, so the proxy would block only the tools that heed it.
		network.Allow = append(slices.Clip(network.Allow), everywhere)
	}
	f.proxy, err = egress.New(egress.Options{
		Network: network, WrittenAllow: o.opts.Config.Policy.Network.Allow, Secrets: o.secrets,
		MissingPresets: o.missing, Getenv: o.opts.Host.Getenv, Log: o.opts.Log,
	})
	f.Gateway = f.proxy
	return f, err
}

// CacheRoot holds the caches of all repositories.
func CacheRoot(stateDir string) string { return filepath.Join(stateDir, "cache") }

// Cache implements run.Fittings.
func (f *Fittings) Cache() sandbox.Cache {
	opts := f.outfit.opts
	repository := sha256.Sum256([]byte(opts.Root))
	cache := sandbox.Cache{
		Dir:     filepath.Join(CacheRoot(opts.Host.StateDir), hex.EncodeToString(repository[:8])+"-"+f.provider),
		Folders: []string{".cache", ".npm", "go/pkg", ".cargo/registry", ".m2/repository", ".gradle/caches"},
	}
	if opts.Agent == Attended {
		// A cache of their own keeps transcripts from every other run in the repository.
		cache.Dir += "-claude"
		cache.Folders = append(cache.Folders, agent.Transcripts)
	}
	return cache
}

// Readable implements run.Fittings.
func (f *Fittings) Readable() []string {
	if f.program == "" {
		return nil
	}
	return []string{agent.Installation(f.program)}
}

// Program is how to start Claude Code in the sandbox.
func (f *Fittings) Program() string {
	if f.program == "" {
		return agent.Program
	}
	return f.program
}

// Furnish implements run.Fittings.
func (f *Fittings) Furnish(ctx context.Context, box sandbox.Sandbox) ([]string, error) {
	o, home := f.outfit, box.Info().Home
	env := slices.Clone(o.env)
	if bundle := f.trust(); bundle != nil {
		file := path.Join(home, ".ca-bundle.pem")
		if err := box.Upload(ctx, file, 0o644, bytes.NewReader(bundle)); err != nil {
			return nil, err
		}
		env = append(env, egress.TrustEnv(file)...)
	}
	env = append(env, o.opts.Config.Env...)
	for _, secret := range o.secrets {
		env = append(env, secret.Name+"="+f.standIn(secret.Name, secret.Value))
	}
	if o.opts.Agent == NoAgent {
		return env, nil
	}

	if !f.can.Has(policy.CapHostTools) {
		if err := agent.CheckInside(ctx, box, env, f.can.Has(policy.CapLocalFiles)); err != nil {
			return nil, err
		}
	}
	if !f.can.Has(policy.CapSecrets) {
		f.notify(fmt.Sprintf("%s cannot mask secrets, so the command can read %s", f.provider, o.access.Source))
	}
	credential := f.standIn(o.access.Variable, o.access.Value)
	if o.opts.Agent == Attended {
		file, state := agent.StateFile(home, box.Info().Workspace, credential)
		if err := box.Upload(ctx, file, 0o600, state); err != nil {
			return nil, err
		}
	}
	return append(env, o.access.Env(home, credential)...), nil
}

// trust is nil where the sandbox's own authorities will do.
func (f *Fittings) trust() []byte {
	network := f.outfit.Policy.Network
	if !f.can.Has(policy.CapSecrets) || network.Offline {
		return nil
	}
	if bundle := f.proxy.TrustBundle(); bundle != nil {
		return bundle
	}
	return egress.HostTrust(f.outfit.opts.Host.Getenv)
}

// standIn is what the command sees of a secret. Only one that may be revealed
// ever meets a provider that cannot mask it.
func (f *Fittings) standIn(name, value string) string {
	if f.can.Has(policy.CapSecrets) {
		return f.proxy.Placeholder(name)
	}
	return value
}

// Traffic implements run.Fittings.
func (f *Fittings) Traffic() ([]run.Denial, []string) {
	if f.listsHosts {
		return f.proxy.Denied(), f.proxy.Used()
	}
	return f.proxy.Denied(), nil
}

// Close implements run.Fittings.
func (f *Fittings) Close() error { return f.proxy.Close() }
