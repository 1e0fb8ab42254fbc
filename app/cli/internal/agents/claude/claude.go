// Package claude describes Claude Code.
package claude

import (
	"github.com/parallel-cc/parallel-cc/app/cli/internal/agents"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/schema"
	"github.com/parallel-cc/parallel-cc/app/runner"
	"github.com/parallel-cc/parallel-cc/core/agent"
)

// Describe implements agents.Describe.
func Describe() agents.Descriptor {
	var authMethod string
	return agents.Descriptor{
		Name: "claude",
		Settings: []schema.Key{
			{
				Name: "auth_method", Parse: schema.SetField(&authMethod, schema.OneOf("api-key", "oauth")), NoFile: true,
				Flag: schema.Flag{Name: "auth-method", Arg: "METHOD"}, Help: "api-key or oauth (default: whichever is set)",
			},
			// The adapter reads these variables itself. They are declared for `config show` and the manual.
			credential("api_key", "ANTHROPIC_API_KEY", "Claude's API key"),
			credential("auth_token", "ANTHROPIC_AUTH_TOKEN", "a bearer token for Claude's API"),
			credential("oauth_token", "CLAUDE_CODE_OAUTH_TOKEN", "the token of a Claude subscription"),
			{Name: "base_url", Parse: schema.ShowOnly(schema.Address), NoFile: true, Env: schema.List("ANTHROPIC_BASE_URL"), Help: "the address of Claude's API"},
		},
		New: func() agent.Agent { return runner.ClaudeCode(authMethod) },
	}
}

func credential(name, variable, help string) schema.Key {
	return schema.Key{Name: name, Parse: schema.ShowOnly(schema.Text), NoFile: true, Privacy: schema.Credential, Env: schema.List(variable), Help: help}
}
