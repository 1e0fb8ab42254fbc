package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/docker/go-units"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/ui"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// StepKind says what a Step is.
type StepKind int

// The kinds of step.
const (
	Said StepKind = iota
	Called
	Returned
	ToolFailed
	// Other is a retry, or output that is no event.
	Other
)

// Step is one thing that the agent did. Its text comes from the sandbox.
type Step struct {
	Kind StepKind
	// Tool and Input, the call's JSON, are set when Kind is Called.
	Tool, Input string
	Text        string
}

// Stream is the writer that takes an unattended Claude Code's standard output.
type Stream struct {
	onStep func(Step)
	line   lineBuffer
	result *event
}

// NewStream returns a stream that calls onStep as things happen.
func NewStream(onStep func(Step)) *Stream { return &Stream{onStep: onStep} }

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

func (s *Stream) Write(p []byte) (int, error) {
	for _, b := range p {
		if b == '\n' {
			s.endLine()
			continue
		}
		if s.line.fullBefore(b) {
			s.onStep(Step{Kind: Other, Text: s.line.takePiece()})
		}
		s.line.add(b)
	}
	return len(p), nil
}

func (s *Stream) endLine() {
	line := s.line
	s.line = lineBuffer{}
	if line.kind == plainText {
		s.showText(line.kept)
	} else {
		s.readEvent(line.kept)
	}
	if line.leftOut > 0 {
		s.onStep(Step{Kind: Other, Text: fmt.Sprintf("parallel-cc: left out %s of one very long message", units.BytesSize(float64(line.leftOut)))})
	}
}

func (s *Stream) showText(line []byte) {
	if line = bytes.TrimSpace(line); len(line) > 0 {
		s.onStep(Step{Kind: Other, Text: string(line)})
	}
}

func (s *Stream) readEvent(line []byte) {
	var e event
	// A field whose type has changed costs that field, not the event.
	_ = json.Unmarshal(line, &e)
	switch {
	case e.Type == "":
		s.showText(line)
	case e.Type == "result":
		s.result = &e
	case e.Subtype == "api_retry":
		s.onStep(Step{Kind: Other, Text: fmt.Sprintf("the API call failed; retry %d", e.Attempt)})
	default:
		for _, b := range blocks(e.Message.Content) {
			s.report(e.Type, b)
		}
	}
}

func (s *Stream) report(speaker string, b block) {
	switch {
	case b.Type == "text" && speaker == "assistant":
		s.onStep(Step{Kind: Said, Text: b.Text})
	case b.Type == "tool_use":
		s.onStep(Step{Kind: Called, Tool: b.Name, Input: string(b.Input), Text: subject(b.Input)})
	case b.Type == "tool_result":
		step := Step{Kind: Returned}
		if b.IsError {
			step.Kind = ToolFailed
		}
		var text strings.Builder
		for _, part := range blocks(b.Content) {
			text.WriteString(part.Text)
		}
		step.Text = text.String()
		s.onStep(step)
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

// Answer is the agent's closing message, once it has succeeded.
func (s *Stream) Answer() string {
	if s.result == nil || s.result.IsError {
		return ""
	}
	return s.result.Result
}

// Judge implements run.Job. It goes by is_error, since an API failure has the subtype "success".
func (s *Stream) Judge(exit sandbox.Result) run.Verdict {
	s.endLine()
	if s.result == nil {
		return run.Verdict{Err: advice.New(fmt.Sprintf("Claude Code exited with status %d and no result", exit.ExitCode),
			"Its output, above or in `parallel-cc logs last`, says why.")}
	}
	verdict := run.Verdict{CostUSD: max(s.result.CostUSD, 0), Turns: s.result.Turns}
	switch e := s.result; {
	case !e.IsError:
	case e.Subtype == "error_max_turns":
		verdict.Err = advice.New("the agent reached its turn limit", "Raise --max-turns, or split the task.")
	case e.Subtype == "error_max_budget_usd":
		verdict.Err = advice.New("the agent spent its budget", "Raise --budget, or split the task.")
	default:
		cause := strings.TrimSpace(e.Result + " " + strings.Join(e.Errors, "; "))
		if cause == "" {
			cause = e.Subtype + " " + e.Reason
		}
		verdict.Err = advice.New("the agent failed: "+ui.Line(cause, 500),
			"Check the credential and the model, and that the API's host is reachable. `parallel-cc doctor` shows which credential is used.")
	}
	return verdict
}
