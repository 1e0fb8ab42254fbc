package command

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"
	"github.com/urfave/cli/v2"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/doctest"
)

func TestDocsEqualTheHelp(t *testing.T) {
	commands := (&invocation{}).commands()
	var page strings.Builder
	var visit func(path, below []*cli.Command)
	visit = func(path, below []*cli.Command) {
		text := help(path, commands)
		for line := range strings.Lines(text) {
			if len(line) > 81 {
				t.Errorf("wider than 80 columns: %s", line)
			}
		}
		if !strings.Contains(text, "Examples:\n  ") || strings.Contains(text, "Examples:\n  \n") {
			t.Errorf("%s has no example", commandName(path))
		}
		fmt.Fprintf(&page, "\n### %s\n\n```text\n%s```\n", commandName(path), text)
		for _, command := range below {
			visit(append(slices.Clip(path), command), command.Subcommands)
		}
	}
	visit(nil, commands)
	doctest.Equal(t, "../../../../docs/cli.md", page.String()+"\n")
}

func TestFlagsStandAnywhereButInTheCommandToRun(t *testing.T) {
	for typed, want := range map[string]string{
		"status abc --json":                   "status --json=true -- abc",
		"--config f --quiet list":             "list --config=f --quiet=true --",
		"run --env A=1 ls --json -l":          "run --env=A=1 -- ls --json -l",
		"run --prompt --help":                 "run --prompt=--help --",
		"run --deny-read=--offline -- true":   "run --deny-read=--offline -- true",
		"run --deny-read --odd -- true":       "run --deny-read=--odd -- true",
		"run -- help -- x":                    "run -- help -- x",
		"exec abc --env A ls --quiet":         "exec --env=A -- abc ls --quiet",
		"sandbox-run --template t --prompt p": "run --e2b-template=t --prompt=p --",
		"destroy --session-id=abc":            "kill --session-id=abc --",
		"config validate a.hcl --repo b":      "config validate --repo=b -- a.hcl",
	} {
		is := is.New(t)
		line, err := parseLine(strings.Fields(typed), (&invocation{}).commands())
		is.NoErr(err)
		is.Equal(strings.Join(line.canonical()[1:], " "), want)
		is.Equal(line.json, strings.Contains(want, "--json=true"))
		is.True(!line.help)
	}
}

func TestAFlagIsNeverTakenForAValue(t *testing.T) {
	for _, typed := range []string{"run --deny-read --offline -- true", "run --branch --deny-host=example.test -- true", "--config --json list", "download last --output --quiet"} {
		_, err := parseLine(strings.Fields(typed), (&invocation{}).commands())
		is.New(t).True(err != nil && strings.Contains(err.Error(), "is a flag"))
	}
	_, err := parseLine([]string{"run", "--prompt", "--offline should close the network"}, (&invocation{}).commands())
	is.New(t).NoErr(err)
}
