package run

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// activeWorld is a workspace and a checkout with the optional methods.
type activeWorld struct{ *world }

func (w activeWorld) PrepareFor(_ context.Context, can policy.Capabilities) (Checkout, error) {
	return w, w.call("prepare-for-" + string(can[0]))
}

func (activeWorld) Env(env []string) []string { return append(env, "ADDED=1") }

func (w activeWorld) AfterSetup(context.Context, sandbox.Sandbox) error { return w.call("after-setup") }

func (w activeWorld) AfterCommands(_ context.Context, _ sandbox.Sandbox, failed []string) {
	_ = w.call("after-" + strings.Join(failed, "-"))
}

func TestAnActiveCheckoutHasItsTurnsWhileTheSandboxLives(t *testing.T) {
	w := &world{failing: []string{"after-setup"}}
	w.command = func(_ context.Context, cmd sandbox.Command) (sandbox.Result, error) {
		if !slices.Equal(cmd.Env, []string{"FURNISHED=1", "ADDED=1"}) {
			t.Errorf("the environment is %q", cmd.Env)
		}
		if cmd.Argv[0] == "job" {
			return sandbox.Result{ExitCode: 3}, nil
		}
		return sandbox.Result{}, nil
	}
	plan := w.plan(t, local())
	plan.Workspace, plan.Setup = activeWorld{w}, []string{"true"}
	record := complete(New(plan), Job{})

	rest := w.history()
	for _, call := range []string{"prepare-for-" + string(policy.CapLocalFiles), "after-setup", "after-job", "destroy", "collect"} {
		var found bool
		if _, rest, found = strings.Cut(rest, call); !found {
			t.Fatalf("%s is missing or out of order in: %s", call, w.history())
		}
	}
	if *record.ExitCode != 3 || len(w.notices) != 1 || !strings.Contains(w.notices[0], errInjected.Error()) {
		t.Errorf("got status %d and the notices %q", *record.ExitCode, w.notices)
	}
}
