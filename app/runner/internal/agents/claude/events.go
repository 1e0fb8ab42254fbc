package claude

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/docker/go-units"

	"github.com/parallel-cc/parallel-cc/app/internal/plaintext"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/agent"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// parser implements agent.Parser, on the lines of JSON that --output-format stream-json gives.
type parser struct {
	emit   func(agent.Event)
	line   lineBuffer
	result *event
}

// NewParser implements agent.Agent.
func (Agent) NewParser(emit func(agent.Event)) agent.Parser { return &parser{emit: emit} }

type event struct {
	Type    string `json:"type"`
	Subtype string `json:"subtype"`
	Message struct {
		Content json.RawMessage `json:"content"`
	} `json:"message"`
	Attempt int `json:"attempt"`

	IsError bool     `json:"is_error"`
	Reason  string   `json:"terminal_reason"`
	Result  string   `json:"result"`
	Errors  []string `json:"errors"`
	Turns   int      `json:"num_turns"`
	CostUSD float64  `json:"total_cost_usd"`
}

type block struct {
	Type    string          `json:"type"`
	Text    string          `json:"text"`
	Name    string          `json:"name"`
	Input   json.RawMessage `json:"input"`
	Content json.RawMessage `json:"content"`
	IsError bool            `json:"is_error"`
}

func (s *parser) Write(p []byte) (int, error) {
	for _, b := range p {
		if b == '\n' {
			s.endLine()
			continue
		}
		if s.line.fullBefore(b) {
			s.emit(agent.Event{Kind: agent.Other, Text: s.line.takePiece()})
		}
		s.line.add(b)
	}
	return len(p), nil
}

func (s *parser) endLine() {
	line := s.line
	s.line = lineBuffer{}
	if line.kind == plainText {
		s.showText(line.kept)
	} else {
		s.readEvent(line.kept)
	}
	if line.leftOut > 0 {
		s.emit(agent.Event{Kind: agent.Other, Text: fmt.Sprintf("parallel-cc: left out %s of one very long message", units.BytesSize(float64(line.leftOut)))})
	}
}

func (s *parser) showText(line []byte) {
	if line = bytes.TrimSpace(line); len(line) > 0 {
		s.emit(agent.Event{Kind: agent.Other, Text: string(line)})
	}
}

func (s *parser) readEvent(line []byte) {
	var e event
	// A field whose type has changed costs that field, not the event.
	_ = json.Unmarshal(line, &e)
	switch {
	case e.Type == "":
		s.showText(line)
	case e.Type == "result":
		s.result = &e
	case e.Subtype == "api_retry":
		s.emit(agent.Event{Kind: agent.Other, Text: fmt.Sprintf("the API call failed; retry %d", e.Attempt)})
	default:
		for _, b := range blocks(e.Message.Content) {
			s.report(e.Type, b)
		}
	}
}

func (s *parser) report(speaker string, b block) {
	switch {
	case b.Type == "text" && speaker == "assistant":
		s.emit(agent.Event{Kind: agent.Message, Text: b.Text})
	case b.Type == "tool_use":
		s.emit(agent.Event{Kind: agent.ToolCall, Tool: b.Name, Input: string(b.Input), Text: subject(b.Input)})
	case b.Type == "tool_result":
		step := agent.Event{Kind: agent.ToolResult}
		if b.IsError {
			step.Kind = agent.ToolFailure
		}
		var text strings.Builder
		for _, part := range blocks(b.Content) {
			text.WriteString(part.Text)
		}
		step.Text = text.String()
		s.emit(step)
	}
}

// blocks reads content, which is either a list or bare text.
func blocks(content json.RawMessage) []block {
	var text string
	if json.Unmarshal(content, &text) == nil {
		return []block{{Type: "text", Text: text}}
	}
	var list []block
	_ = json.Unmarshal(content, &list)
	return list
}

// subject picks the argument that says most about a tool call.
func subject(input json.RawMessage) string {
	var args struct {
		Command, Pattern, URL, Query, Description string
		FilePath                                  string `json:"file_path"`
	}
	_ = json.Unmarshal(input, &args)
	for _, text := range []string{args.Command, args.FilePath, args.Pattern, args.URL, args.Query} {
		if text != "" {
			return text
		}
	}
	return args.Description
}

// Judge implements agent.Parser. It goes by is_error, since an API failure has the subtype "success".
func (s *parser) Judge(exit sandbox.Result) run.Verdict {
	s.endLine()
	if s.result == nil {
		return run.Verdict{Err: advice.New(fmt.Sprintf("Claude Code exited with status %d and no result", exit.ExitCode),
			"Its output, above or in `parallel-cc logs last`, says why.")}
	}
	verdict := run.Verdict{CostUSD: max(s.result.CostUSD, 0), Turns: s.result.Turns}
	switch e := s.result; {
	case !e.IsError:
		s.emit(agent.Event{Kind: agent.Answer, Text: e.Result})
	case e.Subtype == "error_max_turns":
		verdict.Err = advice.New("the agent reached its turn limit", "Raise --max-turns, or split the task.")
	case e.Subtype == "error_max_budget_usd":
		verdict.Err = advice.New("the agent spent its budget", "Raise --budget, or split the task.")
	default:
		cause := strings.TrimSpace(e.Result + " " + strings.Join(e.Errors, "; "))
		if cause == "" {
			cause = e.Subtype + " " + e.Reason
		}
		verdict.Err = advice.New("the agent failed: "+plaintext.Line(cause, 500),
			"Check the credential and the model, and that the API's host is reachable. `parallel-cc doctor` shows which credential is used.")
	}
	return verdict
}
