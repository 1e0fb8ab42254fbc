package command

import (
	"strings"
	"testing"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/agents"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/agents/claude"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/providers"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/providers/e2b"

	"github.com/matryer/is"
	"github.com/urfave/cli/v2"
)

func testRoot() *cli.Command {
	return newInvocation(nil, Wiring{Providers: []providers.Describe{e2b.Describe}, Agents: []agents.Describe{claude.Describe}}, nil).root()
}

func TestFlagsStandAnywhereButInTheCommandToRun(t *testing.T) {
	for typed, want := range map[string]string{
		"status abc --json":                   "status --json -- abc",
		"--config f --quiet list":             "list --config=f --quiet --",
		"run --env A=1 ls --json -l":          "run --env=A=1 -- ls --json -l",
		"run --prompt --help":                 "run --prompt=--help --",
		"run --deny-read=--offline -- true":   "run --deny-read=--offline -- true",
		"run --deny-read --odd -- true":       "run --deny-read=--odd -- true",
		"run -- help -- x":                    "run -- help -- x",
		"exec abc --env A ls --quiet":         "exec --env=A -- abc ls --quiet",
		"sandbox-run --template t --prompt p": "run --e2b-template=t --prompt=p --",
		"destroy --session-id=abc":            "destroy --session-id=abc --",
		"status abc -h":                       "status --help --",
		"-- run --branch= -- true":            "--",
		"config validate a.hcl --repo b":      "config validate --repo=b -- a.hcl",
	} {
		is := is.New(t)
		line, err := reorder(strings.Fields(typed), testRoot())
		is.NoErr(err)
		is.Equal(strings.Join(line.args()[1:], " "), want)
	}
}

func TestAFlagIsNeverTakenForAValue(t *testing.T) {
	for _, typed := range []string{"run --deny-read --offline -- true", "run --branch --deny-host=example.test -- true", "--config --json list", "download last --output --quiet"} {
		_, err := reorder(strings.Fields(typed), testRoot())
		is.New(t).True(err != nil && strings.Contains(err.Error(), "is a flag"))
	}
	_, err := reorder([]string{"run", "--prompt", "--offline should close the network"}, testRoot())
	is.New(t).NoErr(err)
}
