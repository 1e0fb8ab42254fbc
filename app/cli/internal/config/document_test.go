package config

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"
)

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, name := range list("full.hcl", "earlier.json") {
		h := newHost(t)
		clean := h.sample(name)
		crlf := strings.ReplaceAll(clean, "\n", "\r\n")
		want := h.meaning(name, clean)
		for _, text := range list(
			"\uFEFF"+clean, crlf, strings.ReplaceAll(clean, "\n", "\r"), strings.TrimSpace(clean),
			inUTF16("\uFEFF"+crlf, binary.LittleEndian), inUTF16("\uFEFF"+clean, binary.BigEndian),
			strings.ReplaceAll(clean, "  ", "\t"), "// one\n/* two\n */ # three\n"+clean, strings.ReplaceAll(clean, `"]`, `", ]`),
			strings.NewReplacer(`"docker",`, `"Docker",`, `"docker" {`, `"Docker" {`, `"github.com"`, `" GitHub.com. "`).Replace(clean),
		) {
			h.Equal(h.meaning(name, text), want)
			h.Equal(h.meaning("no-extension", text), want)
		}
	}
}

func TestStringsArriveExactly(t *testing.T) {
	h := newHost(t)
	c := h.meaning("c.hcl", "sandbox {\r\n setup = [<<-END\r\n  a \\n\r\n  $${B}\r\n  END\r\n , \"100% $x \\\"q\\\"\"]\r\n}\r\n"+
		"filesystem { deny_read = [\"cafe\u0301/*\"] }\nenvironment { set = { A = \"\", B: true } }")
	h.Equal(c.Setup, list("a \\n\n${B}\n", `100% $x "q"`))
	h.Equal(joined(h, c.Policy.Filesystem.DenyRead), "./cafe\u0301/*")
	h.Equal(c.Env, list("A=", "B=true"))
}

func TestMistakesGetALineAndACause(t *testing.T) {
	for text, want := range map[string][]string{
		"network {\n alow = []\n}":                     {`c:2: unknown key "alow"; the nearest known one is "allow"`},
		"sandbox {\n\n defaultProvider = 1\n z = 1\n}": {"c:3:", `is "default_provider"`},
		"networks {}":                                          {"c:1:", `is "network"`},
		`provider "doker" {}`:                                  {"c:1:", `is "docker"`},
		`network { deny_read = [] }`:                           {"does not belong here", "filesystem {"},
		`image = "a"`:                                          {`provider "docker" {`},
		`provider "docker" { host = "a" }`:                     {`unknown key "host"`},
		`provider {}`:                                          {"c:1: missing name"},
		`network = {}`:                                         {"c:1:", "define a block"},
		"network {}\nnetwork {}":                               {"c:2:", "already given on line 1"},
		"provider \"e2b\" {}\nprovider \"E2B\" {}":             {"c:2:", "already given on line 1"},
		"network {\n deny = []\n deny = []\n}":                 {"c:3: attribute redefined"},
		`environment { set = { A = 1, "A" = 2 } }`:             {"already given"},
		`secret "A" {}`:                                        {"c:1:", `"hosts" is required`},
		`secret "A" { hosts = [] }`:                            {"names no host"},
		`secret "A" { hosts = "a" }`:                           {"takes a list"},
		`network { allow = "a" }`:                              {"network.allow takes a list"},
		`network { allow = [["a"]] }`:                          {"takes quoted text"},
		`network { allow = [github.com] }`:                     {"only literal values", "double quotes"},
		"network {\n allow = [\n\"a\",\n\"http://b/c\",\n]\n}": {"c:4: network.allow: a URL", `Write "b"`},
		`network { offline = "yes" }`:                          {"true, false"},
		`agent { model = null }`:                               {"takes quoted text"},
		`agent { model = "" }`:                                 {"is empty"},
		`agent { model = “a” }`:                                {"Curly quotes"},
		`agent { max_turns = -1 }`:                             {"from 0 up"},
		"sandbox {\n timeout = 30m\n}":                         {"c:2:", "double quotes"},
		`sandbox { timeout = 30 }`:                             {"ambiguous", "30m"},
		`filesystem { deny_read = ["C:\Users"] }`:              {"invalid escape", "C:/Users"},
		`filesystem { deny_read = ["C:\temp"] }`:               {"control character", "C:/Users"},
		`filesystem { deny_read = ["C:\"] }`:                   {"not closed", "C:/Users"},
		`filesystem { deny_read = ["${HOME}/x"] }`:             {"not expanded", "write ~"},
		"network {\n/* a\n}":                                   {"c:2: a comment is never closed"},
		"network {}\n}":                                        {"c:2:", "never opened"},
		"```hcl\nnetwork {}\n```":                              {"Markdown code fence"},
		"network\u00a0{}":                                      {"c:1: invalid character", "no-break space"},
		`{"budget": NaN}`:                                      {"a finite number"},
		"network {":                                            {"c:1: unclosed"},
		"\n# caf\xe9":                                          {"c:2: the text is not UTF-8"},
		"\xff\xfe\x00\x00#\x00\x00\x00":                        {"UTF-32"},
		"#\x00\n\x00":                                          {"c:1:", "UTF-16 without a byte-order mark"},

		"{\"sandbox\": {\n\"fallbakChain\": []}}": {"c:2:", `is "fallbackChain"`},
		`{"sandbx": {}}`:                         {`is "sandbox"`},
		`{"sandbox": {"providers.e2b": {}}}`:     {"unknown key"},
		`{"sandbox": []}`:                        {"sandbox must be an object"},
		`{"sandbox": {"fallbackChain": "a"}}`:    {"sandbox.fallbackChain takes a list"},
		"{\"budget\": {},\n\"budget\": {}}":      {"c:2:", "already given on line 1"},
		"{\"budget\": {}\n\n\"sandbox\": {}}":    {"c:3: invalid JSON", "commas"},
		`{"budget": {}} {}`:                      {"invalid JSON"},
		`{"budget": "a`:                          {"invalid JSON"},
		`{"budget": "C:\Users"}`:                 {"C:/Users"},
		`{"budget": /* {}}`:                      {"never closed"},
		`{"network": {"allowedDomains": ["a"]}}`: {"--srt-settings"},
	} {
		h := newHost(t)
		h.File = h.file("c", text)
		h.loadFails(want...)
	}
}

func TestValidate(t *testing.T) {
	h := newHost(t)
	h.user("broken, but not the file in question")
	for name, want := range map[string]int{"full.hcl": 0, "earlier.json": 1, "srt.json": 1} {
		notices, err := Validate(h.write(h.projectFile(), h.sample(name)), h.Input)
		h.NoErr(err)
		h.Equal(len(notices), want)
	}
	_, err := Validate(h.file("c.hcl", "environment { pass = [\"A\"] }\nsecret \"A\" { hosts = [\"a\"] }"), h.Input)
	h.fails(err, "both a secret", "c.hcl:1", "c.hcl:2")
}
