package fallback

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

type provider struct {
	sandbox.Provider
	name  string
	can   policy.Capabilities
	delay time.Duration
	ready bool
}

func (p provider) Name() string                      { return p.name }
func (p provider) Capabilities() policy.Capabilities { return p.can }

func (p provider) Probe(context.Context) sandbox.Health {
	time.Sleep(p.delay)
	return sandbox.Health{Ready: p.ready, Reason: p.name + " is down", Remedy: "Start " + p.name + "."}
}

func registry(t *testing.T, built map[string]int, providers ...provider) *Registry {
	t.Helper()
	r := &Registry{}
	for _, p := range providers {
		err := r.Register(p.name, func() (sandbox.Provider, error) {
			if built != nil {
				built[p.name]++
			}
			return p, nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func TestRegistry(t *testing.T) {
	built := map[string]int{}
	r := registry(t, built, provider{name: "b"}, provider{name: "a"}, provider{name: "c"})
	if r.Register("a", nil) == nil {
		t.Error("a name was registered twice")
	}
	if !r.Unregister("c") || r.Unregister("c") || !slices.Equal(r.Names(), []string{"b", "a"}) {
		t.Errorf("names = %v", r.Names())
	}
	for range 2 {
		if p, err := r.Get("a"); err != nil || p.Name() != "a" {
			t.Errorf("Get = %v, %v", p, err)
		}
	}
	if len(built) != 1 || built["a"] != 1 {
		t.Errorf("constructed %v, want a once", built)
	}
	if _, err := r.Get("c"); !strings.Contains(advice.Hint(err), "b, a") {
		t.Errorf("unknown name: %v, with the hint %q", err, advice.Hint(err))
	}
}

func TestOrder(t *testing.T) {
	r := registry(t, nil, provider{name: "a"}, provider{name: "b"}, provider{name: "cloud"})
	for want, pref := range map[string]Preference{
		"a b":       {OptIn: []string{"cloud"}},
		"a b cloud": {First: Auto},
		"cloud a":   {First: Auto, Chain: []string{"cloud", "a"}, OptIn: []string{"cloud"}},
		"b":         {First: "b"},
		"b a cloud": {Ahead: "b"},
		"a cloud":   {Chain: []string{"cloud", "a"}, Ahead: "a"},
		"a":         {Chain: []string{"a"}, Ahead: "b"},
		"cloud b":   {First: "cloud", Chain: []string{"b"}, Ahead: "b"},
		"b a":       {First: "b", Chain: []string{"b", "a", "a"}},
	} {
		if got, err := r.Order(pref); strings.Join(got, " ") != want || err != nil {
			t.Errorf("%+v = %v, %v, want %s", pref, got, err, want)
		}
	}
	if _, err := r.Order(Preference{First: "a", Chain: []string{"typo"}}); err == nil {
		t.Error("an unknown name in the chain was accepted")
	}
}

func TestDefaultExplainsEverySkipAndBuildsNoMoreThanItTries(t *testing.T) {
	limits := policy.Capabilities{policy.CapLimits}
	built := map[string]int{}
	r := registry(t, built, provider{name: "weak", ready: true}, provider{name: "down", can: limits},
		provider{name: "good", can: limits, ready: true}, provider{name: "spare", can: limits, ready: true})
	needs := policy.Policy{Limits: policy.Limits{CPUs: 1}}.Needs("/")

	chosen, skipped, err := r.Default(t.Context(), r.Names(), needs)
	if err != nil || chosen.Name() != "good" || len(skipped) != 2 || built["spare"] != 0 {
		t.Fatalf("chose %v after %v: %v; constructed %v", chosen, skipped, err, built)
	}
	if got := skipped[1].String(); got != "skipped down: down is down. Start down." {
		t.Errorf("the skip reads %q", got)
	}

	_, _, err = r.Default(t.Context(), []string{"weak", "down"}, needs)
	for _, want := range []string{"weak: it cannot enforce memory", "down: down is down", "Start down."} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want it to say %q", err, want)
		}
	}
}

func TestChooseStopsAtAFinalErrorOrCancellation(t *testing.T) {
	r := registry(t, nil, provider{name: "a"}, provider{name: "b"})
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("the cause")
	for _, fail := range []func() error{
		func() error { return Final(cause) },
		func() error { cancel(cause); return ctx.Err() },
	} {
		attempts := 0
		_, _, err := r.Choose(ctx, r.Names(), nil, func(sandbox.Provider) error { attempts++; return fail() })
		if !errors.Is(err, cause) || attempts != 1 {
			t.Errorf("error = %v after %d attempts", err, attempts)
		}
	}
}

func TestDiscoveryIsConcurrentAndOutlastsAHungProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := registry(t, nil, provider{name: "hung", delay: time.Hour, ready: true},
			provider{name: "slow", delay: 4 * time.Second, ready: true}, provider{name: "down", delay: 4 * time.Second})
		if err := r.Register("broken", func() (sandbox.Provider, error) { return nil, errors.New("bad settings") }); err != nil {
			t.Fatal(err)
		}
		// The clock is simulated, so this times nothing.
		start := time.Now()
		reports := r.Discover(t.Context())
		if took := time.Since(start); took > 6*time.Second {
			t.Errorf("discovery took %v", took)
		}
		if !strings.Contains(reports[0].Health.Reason, "did not answer") || reports[3].Health.Reason != "bad settings" {
			t.Errorf("reports = %+v", reports)
		}
		if available := r.Available(t.Context()); len(available) != 1 || available[0].Name != "slow" {
			t.Errorf("available = %+v", available)
		}
		time.Sleep(time.Hour)
	})
}
