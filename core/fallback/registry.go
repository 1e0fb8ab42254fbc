// Package fallback keeps the known providers and chooses among them.
package fallback

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Factory constructs a provider. It is called at most once, on first use.
type Factory func() (sandbox.Provider, error)

// Registry holds providers in the order in which they were registered. The
// zero value is empty and ready. It is safe for concurrent use.
type Registry struct {
	mu      sync.Mutex
	entries []entry
}

type entry struct {
	name     string
	provider Factory
}

// Register adds a provider, and refuses a name that is taken.
func (r *Registry) Register(name string, factory Factory) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.index(name) >= 0 {
		return advice.New(fmt.Sprintf("provider %q is already registered", name), "Give each provider a name of its own.")
	}
	r.entries = append(r.entries, entry{name: name, provider: sync.OnceValues(factory)})
	return nil
}

// Unregister removes a provider, and reports whether it was there.
func (r *Registry) Unregister(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := r.index(name)
	if i >= 0 {
		r.entries = slices.Delete(r.entries, i, i+1)
	}
	return i >= 0
}

// Names lists the providers in order, without constructing any.
func (r *Registry) Names() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	names := make([]string, len(r.entries))
	for i, e := range r.entries {
		names[i] = e.name
	}
	return names
}

// Get returns the named provider.
func (r *Registry) Get(name string) (sandbox.Provider, error) {
	factory, err := r.factory(name)
	if err != nil {
		return nil, err
	}
	return factory()
}

func (r *Registry) factory(name string) (Factory, error) {
	r.mu.Lock()
	if i := r.index(name); i >= 0 {
		defer r.mu.Unlock()
		return r.entries[i].provider, nil
	}
	r.mu.Unlock()
	return nil, advice.New(fmt.Sprintf("unknown provider %q", name), "The providers are "+strings.Join(r.Names(), ", ")+".")
}

func (r *Registry) index(name string) int {
	return slices.IndexFunc(r.entries, func(e entry) bool { return e.name == name })
}

// RegistryOf returns a registry of providers that are made already, in their order.
func RegistryOf(providers ...sandbox.Provider) (*Registry, error) {
	r := &Registry{}
	for _, provider := range providers {
		if err := r.Register(provider.Name(), func() (sandbox.Provider, error) { return provider, nil }); err != nil {
			return nil, err
		}
	}
	return r, nil
}
