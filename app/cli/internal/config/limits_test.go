package config

import (
	"fmt"
	"strings"
	"testing"
)

const maxFileSize, maxDepth = 1 << 20, 32

type oversized struct{ name, text, want string }

func oversizedFiles() []oversized {
	fill := func(start, piece string) string {
		return start + strings.Repeat(piece, (maxFileSize-len(start)-1)/len(piece)) + "x"
	}
	const deep, literal, many = "limit of 32 levels", "only literal values", "100,000 words and signs"
	return []oversized{
		{"size", strings.Repeat("#", maxFileSize+1), "limit of 1 MiB"},
		{"brackets", fill("a = ", "["), deep},
		{"blocks", fill("", "a {\n"), deep},
		{"parentheses", fill("a = ", "("), literal},
		{"negations", fill("a = ", "!"), literal},
		{"sums", fill("a = ", "1+"), literal},
		{"conditionals", fill("a = ", "true?1:"), literal},
		{"indexes", fill("a = b", "[0]"), literal},
		{"templates", fill("a = ", `"${`), "not expanded"},
		{"exponent", "agent { model = 1e10000000 }", literal},
		{"digits", fill("a = ", "9"), literal},
		{"loops", "a = " + strings.Repeat("[for x in [1,2,3,4,5,6,7,8,9]: ", 12) + "x" + strings.Repeat("]", 12), literal},
		{"open comments", fill("", "/* "), "never closed"},
		{"invalid characters", fill("", "@"), "invalid character"},
		{"items", fill("a = [", "1,"), many},
		{"dollars", fill(`a = "`, "$ "), "too many lines or $ signs"},
		{"heredoc", "a = <<END\n" + strings.Repeat("some twenty letters\n", 20_000) + "END", "too many lines"},
		{"number and word", fill("a = [", "1a "), many},
		{"blank strings", fill("a = [", `" "`), many},
		{"json brackets", fill(`{"a":`, "["), deep},
		{"json items", fill(`{"a":[`, "1,"), "invalid JSON"},
	}
}

func TestOversizedFilesAreRefused(t *testing.T) {
	for _, tc := range oversizedFiles() {
		t.Run(tc.name, func(t *testing.T) {
			h := newHost(t)
			h.File = h.file("c", tc.text)
			h.loadFails(tc.want)
		})
	}
}

func TestFilesAtTheLimitsLoad(t *testing.T) {
	h := newHost(t)
	const setting = `agent { model = "a" }` + "\n"
	for _, padding := range list("\n", " ", "# some words, and signs.\n") {
		text := (setting + strings.Repeat(padding, maxFileSize/len(padding)))[:maxFileSize]
		h.Equal(h.meaning("c.hcl", text).AgentSettings.Model, "a")
	}

	var hosts strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&hosts, "  \"host%d.example.net\",\n", i)
	}
	h.Equal(len(h.meaning("c.hcl", "network {\n deny = [\n"+hosts.String()+"]\n}").Policy.Network.Deny), 10_000)

	script := strings.Repeat("echo one line of a set-up script\n", 1000)
	h.Equal(h.meaning("c.hcl", "sandbox {\n setup = [<<END\n"+script+"END\n]\n}").Setup, list(script))

	nested := func(depth int) string {
		return `{"budget": {"a": ` + strings.Repeat("[", depth-2) + strings.Repeat("]", depth-2) + "}}"
	}
	h.meaning("c.json", nested(maxDepth))
	h.file("c.json", nested(maxDepth+1))
	h.loadFails("limit of 32 levels")
}

func BenchmarkRefusal(b *testing.B) {
	for _, tc := range oversizedFiles() {
		b.Run(tc.name, func(b *testing.B) {
			h := newHost(b)
			h.File = h.file("c", tc.text)
			b.ReportAllocs()
			for b.Loop() {
				h.loadFails(tc.want)
			}
		})
	}
}
