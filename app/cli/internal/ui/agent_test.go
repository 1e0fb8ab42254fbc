package ui

import (
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/core/agent"
)

func TestAgentEventsAreShownBrieflyAndSafely(t *testing.T) {
	var shown strings.Builder
	for _, e := range []agent.Event{
		{Kind: agent.Message, Text: "Looking \x1b[2Jnow."}, {Kind: agent.ToolCall, Tool: "Read", Text: "a.go"},
		{Kind: agent.ToolFailure, Text: "1\n2\n3\n4\n5\n6"}, {Kind: agent.Other, Text: "not an event"}, {Kind: agent.Answer, Text: "Done."},
	} {
		shown.WriteString(AgentEvent(e, false, 80))
	}
	is.New(t).Equal(shown.String(), "Looking now.\n> Read a.go\n  1\n  2\n  3\n  4\n  … 2 lines more\nnot an event\n")
}

func TestAToolNamedWithEmojiIsCutToFit(t *testing.T) {
	step := agent.Event{Kind: agent.ToolCall, Tool: strings.Repeat("🔧", 24), Text: strings.Repeat("x", 100)}
	// 2 + 23 + 1 + 54 columns.
	is.New(t).Equal(AgentEvent(step, false, 80), "> "+strings.Repeat("🔧", 11)+"… "+strings.Repeat("x", 53)+"…\n")
}
