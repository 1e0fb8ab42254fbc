package fallback

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Skip says why a provider was passed over.
type Skip struct {
	Provider string `json:"provider"`
	Reason   string `json:"reason"`
	Remedy   string `json:"remedy,omitempty"`
}

// String is the one line that tells the user.
func (s Skip) String() string {
	return strings.TrimSpace(fmt.Sprintf("skipped %s: %s. %s", s.Provider, strings.TrimSuffix(s.Reason, "."), s.Remedy))
}

// Attempt tries to make ready on one provider. It must start nothing of the
// user's, because after an error the next provider is tried.
type Attempt func(sandbox.Provider) error

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Final marks an attempt's error as one that no other provider would avoid.
func Final(err error) error { return finalError{err} }

// Choose returns the first provider of order that meets needs and whose attempt
// succeeds, with those skipped on the way. It never settles for less than needs.
func (r *Registry) Choose(ctx context.Context, order []string, needs []policy.Need, attempt Attempt) (sandbox.Provider, []Skip, error) {
	var skipped []Skip
	for _, name := range order {
		provider, err := r.try(name, needs, attempt)
		if err == nil {
			return provider, skipped, nil
		}
		if ctx.Err() != nil {
			return nil, skipped, context.Cause(ctx)
		}
		if final, ok := errors.AsType[finalError](err); ok {
			return nil, skipped, final.error
		}
		skipped = append(skipped, Skip{Provider: name, Reason: err.Error(), Remedy: advice.Hint(err)})
	}
	return nil, skipped, noneLeft(skipped)
}

func (r *Registry) try(name string, needs []policy.Need, attempt Attempt) (sandbox.Provider, error) {
	provider, err := r.Get(name)
	if err != nil {
		return nil, err
	}
	if need, lacks := provider.Capabilities().Lacks(needs); lacks {
		return nil, advice.New("it cannot "+need.For,
			fmt.Sprintf("Drop that from the policy, or use a provider with the capability %s.", need.Capability))
	}
	return provider, attempt(provider)
}

func noneLeft(skipped []Skip) error {
	var text strings.Builder
	text.WriteString("no provider can run this, so nothing ran")
	for _, skip := range skipped {
		fmt.Fprintf(&text, "\n  %s: %s", skip.Provider, skip.Reason)
		if skip.Remedy != "" {
			fmt.Fprintf(&text, "\n    %s", skip.Remedy)
		}
	}
	return advice.New(text.String(), "Apply one of the remedies above. `parallel-cc doctor` checks every provider.")
}
