package configfile

import (
	"bytes"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// HCL's parser recurses without limit, and its expressions can run for minutes.
// A project's file comes with the repository, so its tokens are checked before
// the parser sees it: only literal values, within a few plain limits.

const (
	maxTokens = 100_000
	maxDigits = 24
	// maxStringPieces bounds a string, which the parser joins in quadratic time.
	// Each line, $ and % starts a piece.
	maxStringPieces = 2048
	onlyPlain       = `Values are plain: "text" in double quotes, a number from 0 up, true, false, or a [list] of them. Nothing is computed.`
)

func (d *Document) checkTokens(text []byte) error {
	// For each /* that is never closed, the lexer would read to the end of the
	// file again. The added */ closes the first of them.
	tokens, diags := hclsyntax.LexConfig(slices.Concat(text, []byte("\n#*/")), d.Path, hcl.InitialPos)

	depth, pieces, previous := 0, 0, hclsyntax.TokenNil
	for i, token := range tokens {
		line := token.Range.Start.Line
		if token.Range.End.Byte > len(text) {
			if token.Type == hclsyntax.TokenComment && bytes.HasPrefix(token.Bytes, []byte("/*")) {
				return d.unclosedComment(line)
			}
			break
		}
		if i >= maxTokens {
			return d.errorAt(line, "the file is over the limit of 100,000 words and signs", "Wildcards and globs shorten long lists.")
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
			pieces = 0
		case hclsyntax.TokenQuotedLit, hclsyntax.TokenStringLit:
			if pieces++; pieces > maxStringPieces {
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
