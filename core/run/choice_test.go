package run

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parallel-cc/parallel-cc/core/policy"
)

func randomPolicy(random *rand.Rand) policy.Policy {
	var p policy.Policy
	for _, demand := range []func(){
		func() { p.Network.Stated = true },
		func() { p.Network.HostPorts = []policy.Port{8080} },
		func() { p.Network.Allow = []policy.HostRule{{Host: "example.com", Port: 22}} },
		func() { p.Secrets = []policy.Secret{{Name: "TOKEN"}} },
		func() { p.Limits.CPUs = 1 },
	} {
		if random.IntN(3) == 0 {
			demand()
		}
	}
	return p
}

// Whatever the providers, their failures and the policy, the command starts at
// most once, on the first provider that can enforce the policy and starts.
func TestChoiceProperties(t *testing.T) {
	ran := 0
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		w, p := &world{}, randomPolicy(random)
		var providers []*provider
		var want string
		for i := range random.IntN(5) {
			candidate := &provider{name: fmt.Sprint("p", i)}
			for _, c := range []policy.Capability{policy.CapAllowList, policy.CapHostPorts, policy.CapPortRules, policy.CapSecrets, policy.CapLimits, policy.CapLocalFiles} {
				if random.IntN(4) > 0 {
					candidate.can = append(candidate.can, c)
				}
			}
			fault := []string{"fit", "create", "send", "setup", "job", "", ""}[random.IntN(7)]
			w.failing = append(w.failing, candidate.name+"."+fault)
			able := !slices.ContainsFunc(p.Needs("/project"), func(n policy.Need) bool { return !slices.Contains(candidate.can, n.Capability) })
			if want == "" && able && !slices.Contains([]string{"fit", "create", "send"}, fault) {
				want = candidate.name
			}
			providers = append(providers, candidate)
		}
		plan := w.plan(t, providers...)
		plan.Policy, plan.Setup = p, []string{"setup"}

		record, history := complete(New(plan), Job{}), w.history()
		setups, jobs := strings.Count(history, ".setup"), strings.Count(history, ".job")
		switch {
		case record.Provider != want:
			t.Fatalf("seed %d: ran on %q, want %q: %s", seed, record.Provider, want, history)
		case want == "" && (setups+jobs > 0 || *record.ExitCode != ExitFailure || len(record.Skipped) != len(providers)):
			t.Fatalf("seed %d: with no provider left, %+v: %s", seed, record, history)
		case want != "" && (setups != 1 || jobs > 1 || !strings.Contains(history, want+".setup") || jobs != strings.Count(history, want+".job")):
			t.Fatalf("seed %d: something ran twice or elsewhere: %s", seed, history)
		case strings.Count(history, ".send") != strings.Count(history, ".destroy") || strings.Count(history, "prepare") != strings.Count(history, "release"):
			t.Fatalf("seed %d: something was left behind: %s", seed, history)
		}
		ran += jobs
	}
	if ran < 500 {
		t.Errorf("only %d cases ran a command", ran)
	}
}

func TestAProviderThatCannotCloseTheNetworkIsWarnedOf(t *testing.T) {
	notices := func(stated bool, failing ...string) string {
		w := &world{failing: failing}
		plan := w.plan(t, &provider{name: "leaky", can: policy.Capabilities{policy.CapLocalFiles}}, local())
		plan.Policy.Network.Stated = stated
		expectEnd(t, complete(New(plan), Job{}), Completed, 0)
		return strings.Join(w.notices, "\n")
	}
	const warning = "the command can reach any host"
	used := notices(false)
	expect(t, "warnings where it is used", strings.Count(used, warning), 1)
	expect(t, "it is named", strings.Contains(used, "network of leaky"), true)
	expect(t, "warnings where it is skipped", strings.Count(notices(true), warning), 0)
	expect(t, "warnings where it does not start", strings.Count(notices(false, "leaky.create"), warning), 0)
}
