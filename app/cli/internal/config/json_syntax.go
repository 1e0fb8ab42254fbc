package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
)

// nodeKind is the JSON type of a node.
type nodeKind int

const (
	nullNode nodeKind = iota
	scalarNode
	listNode
	objectNode
)

// node is a JSON value with its place, which json.Unmarshal would forget.
type node struct {
	// name is set on the members of an object.
	name     string
	line     int
	kind     nodeKind
	text     string
	children []*node
}

// opensJSON reports whether the first thing after any comments is a brace, as it never is in HCL.
func opensJSON(text []byte) bool {
	for {
		text = bytes.TrimLeft(text, " \t\n")
		length := commentLength(text)
		if length <= 0 {
			return bytes.HasPrefix(text, []byte("{"))
		}
		text = text[length:]
	}
}

// commentLength measures the comment that text starts with: 0 for none, -1 for an unclosed one.
func commentLength(text []byte) int {
	switch {
	case bytes.HasPrefix(text, []byte("//")), bytes.HasPrefix(text, []byte("#")):
		return bytes.IndexByte(text, '\n')
	case bytes.HasPrefix(text, []byte("/*")):
		if end := bytes.Index(text[2:], []byte("*/")); end >= 0 {
			return end + len("/**/")
		}
		return -1
	}
	return 0
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

// plainJSON blanks comments and trailing commas in place, and enforces the limits.
func (d *document) plainJSON(text []byte) error {
	depth, signs, last := 0, 0, 0
	for i := 0; i < len(text); i++ {
		switch length := commentLength(text[i:]); {
		case length < 0:
			return d.unclosedComment(lineAt(text, i))
		case length > 0:
			blank(text[i : i+length])
		}
		switch text[i] {
		case ' ', '\t', '\n':
			continue
		case '"':
			for i++; i < len(text)-1 && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case ',', ':':
			if signs++; signs > maxTokens/2 {
				return d.tooManyTokens(lineAt(text, i))
			}
		case '{', '[':
			signs++
			if depth++; depth > maxDepth {
				return d.tooDeep(lineAt(text, i))
			}
		case '}', ']':
			if depth--; text[last] == ',' {
				text[last] = ' '
			}
		}
		last = i
	}
	return nil
}

// blank keeps the line breaks, so that line numbers stay true.
func blank(text []byte) {
	for i := range text {
		if text[i] != '\n' {
			text[i] = ' '
		}
	}
}

func (d *document) parseJSON(text []byte) (*node, error) {
	if err := d.plainJSON(text); err != nil {
		return nil, err
	}
	if syntax, bad := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); bad {
		return nil, d.syntaxError(text, syntax)
	}
	p := jsonParser{document: d, text: text, tokens: json.NewDecoder(bytes.NewReader(text)), line: 1}
	p.tokens.UseNumber()
	return p.node()
}

func (d *document) syntaxError(text []byte, syntax *json.SyntaxError) error {
	offset := max(int(syntax.Offset)-1, 0)
	what, hint := syntax.Error(), "Check the commas, brackets and straight double quotes on this line and the one before."
	// The character that the message quotes may belong to a key.
	if _, where, quotes := strings.Cut(what, "' "); quotes {
		what = "unexpected character " + where
	}
	switch {
	case strings.Contains(what, "escape"):
		hint = backslashes
	case strings.Contains(what, "beginning of value"):
		hint = "A value is text in straight double quotes, a finite number, true, false, null, a list or an object."
	}
	return d.errorAt(lineAt(text, offset), "invalid JSON: "+what, hint)
}

// jsonParser builds nodes from text that is known to be valid and shallow.
type jsonParser struct {
	*document
	text         []byte
	tokens       *json.Decoder
	offset, line int
}

func (p *jsonParser) node() (*node, error) {
	token, err := p.tokens.Token()
	if err != nil {
		return nil, err
	}
	end := int(p.tokens.InputOffset())
	p.line += bytes.Count(p.text[p.offset:end], []byte("\n"))
	p.offset = end

	n := &node{line: p.line, kind: scalarNode}
	switch token := token.(type) {
	case nil:
		n.kind = nullNode
	case string:
		n.text = token
	case json.Number:
		n.text = token.String()
	case bool:
		n.text = strconv.FormatBool(token)
	case json.Delim:
		if n.kind = listNode; token == '{' {
			n.kind = objectNode
		}
		return n, p.children(n)
	}
	return n, nil
}

func (p *jsonParser) children(parent *node) error {
	firstLine := map[string]int{}
	for p.tokens.More() {
		child, err := p.node()
		if err != nil {
			return err
		}
		if parent.kind == objectNode {
			name, line := child.text, child.line
			if first, repeated := firstLine[name]; repeated {
				return p.repeated(line, name, first)
			}
			firstLine[name] = line
			if child, err = p.node(); err != nil {
				return err
			}
			child.name, child.line = name, line
		}
		parent.children = append(parent.children, child)
	}
	_, err := p.tokens.Token()
	return err
}
