package config

import (
	"bytes"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// HCL's parser recurses without limit, and its expressions can run for
// minutes. So a file may hold literal values only, and its tokens are checked
// before the parser sees it.

const (
	// maxTokens bounds the lexer itself, which spends some 100 bytes on each
	// token, and a file can have one for every byte.
	maxTokens = 100_000
	maxDigits = 24
	// maxJoining bounds the bytes that the parser copies to build strings. Each
	// line, $ or % starts a piece, and each piece copies all that came before it.
	maxJoining = 32 << 20
	// pieceCost is what a piece adds to that copying besides its text.
	pieceCost = 16
	onlyPlain = `Values are plain: "text" in double quotes, a number from 0 up, true, false, or a [list] of them. Nothing is computed.`
)

func (d *document) checkTokens(text []byte) error {
	end := affordable(text)
	// The lexer reads to the end of the file anew for each /* that is not
	// closed, so the first of them is given an end.
	tokens, diags := hclsyntax.LexConfig(slices.Concat(text[:end], []byte("\n#*/")), d.path, hcl.InitialPos)

	depth, previous := 0, hclsyntax.TokenNil
	stringSize, joining := 0, 0
	for _, token := range tokens {
		line := token.Range.Start.Line
		if token.Range.End.Byte > end {
			if end < len(text) {
				return d.tooManyTokens(line)
			}
			if token.Type == hclsyntax.TokenComment && bytes.HasPrefix(token.Bytes, []byte("/*")) {
				return d.unclosedComment(line)
			}
			break
		}
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack:
			if depth++; depth > maxDepth {
				return d.tooDeep(line)
			}
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack:
			if depth--; depth < 0 {
				return d.errorAt(line, "a bracket closes that was never opened", "Remove it, or add the opening one.")
			}
		case hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			return d.errorAt(line, "${...} and %{...} are not expanded",
				"In a path, write ~ for your home folder. For a variable, use environment.pass. To leave it to a set-up command's shell, write $${NAME}.")
		case hclsyntax.TokenOQuote, hclsyntax.TokenOHeredoc:
			stringSize = 0
		case hclsyntax.TokenQuotedLit, hclsyntax.TokenStringLit:
			stringSize += len(token.Bytes) + pieceCost
			if joining += stringSize; joining > maxJoining {
				return d.errorAt(line, "a string has too many lines or $ signs", "Move a long script into a file, and run that file from setup.")
			}
		case hclsyntax.TokenComment:
			continue
		}
		if !isLiteral(token, previous) {
			if len(diags) > 0 && diags[0].Subject.Start == token.Range.Start {
				return d.diagnose(diags)
			}
			return d.errorAt(line, "only literal values are allowed", onlyPlain)
		}
		if token.Type != hclsyntax.TokenNewline {
			previous = token.Type
		}
	}
	return nil
}

// isLiteral reports whether token can follow previous in a file of literals.
func isLiteral(token hclsyntax.Token, previous hclsyntax.TokenType) bool {
	switch token.Type {
	case hclsyntax.TokenOBrack: // after a value, it would be an index
		return previous == hclsyntax.TokenEqual || previous == hclsyntax.TokenColon ||
			previous == hclsyntax.TokenComma || previous == hclsyntax.TokenOBrack
	case hclsyntax.TokenIdent:
		return string(token.Bytes) != "for"
	case hclsyntax.TokenNumberLit:
		return len(token.Bytes) <= maxDigits && !bytes.ContainsAny(token.Bytes, "eE")
	case hclsyntax.TokenOBrace, hclsyntax.TokenCBrace, hclsyntax.TokenCBrack,
		hclsyntax.TokenOQuote, hclsyntax.TokenCQuote, hclsyntax.TokenQuotedLit,
		hclsyntax.TokenOHeredoc, hclsyntax.TokenCHeredoc, hclsyntax.TokenStringLit,
		hclsyntax.TokenEqual, hclsyntax.TokenColon, hclsyntax.TokenComma, hclsyntax.TokenNewline:
		return true
	}
	return false
}

// affordable returns the length of the start of text that has about maxTokens
// tokens at most. It counts words and signs, and so need not know whether it is
// inside a string, where it errs on the high side.
func affordable(text []byte) int {
	count, offset := 0, 0
	for line := range bytes.Lines(text) {
		start := 0
		if isPlainComment(line) {
			start = len(line) - 1
		}
		for i := start; i < len(line); i++ {
			if count += tokensAt(line, i); count > maxTokens {
				return offset + i
			}
		}
		offset += len(line)
	}
	return len(text)
}

// isPlainComment reports whether line is one token wherever it stands: it can
// neither end a string or a comment, nor start a template.
func isPlainComment(line []byte) bool {
	line = bytes.TrimLeft(line, " \t")
	return (bytes.HasPrefix(line, []byte("#")) || bytes.HasPrefix(line, []byte("//"))) && !bytes.ContainsAny(line, `"*$%\`)
}

// tokensAt returns how many tokens the byte at i may give rise to.
func tokensAt(line []byte, i int) int {
	isDigit := func(b byte) bool { return '0' <= b && b <= '9' }
	isLetter := func(b byte) bool { return b == '_' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }
	switch b := line[i]; {
	case b == '$' || b == '%': // in a string, it also splits the text around it
		return 2
	case b == ' ',
		i > 0 && isLetter(b) && isLetter(line[i-1]),
		i > 0 && isDigit(b) && (isDigit(line[i-1]) || isLetter(line[i-1])):
		return 0
	}
	return 1
}
