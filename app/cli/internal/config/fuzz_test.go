package config

import (
	"strings"
	"testing"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

func FuzzFile(f *testing.F) {
	h := newHost(f)
	for _, seed := range list(h.sample("full.hcl"), h.sample("earlier.json"), h.sample("srt.json"), starter,
		"sandbox {\n setup = [<<-A\n $${x}\n A\n]\n}", `a = [for x in [1]: "${x}"]`, `{/**/"a":[1,],}`, "\xff\xfe#\x00") {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := newLoader(h.Input).parse("fuzzed", data, anyFormat)
		if err != nil && (advice.Hint(err) == "" || !strings.Contains(err.Error(), "fuzzed")) {
			t.Errorf("the error lacks a hint or the file's name: %v", err)
		}
	})
}

func FuzzFlagsAndVariables(f *testing.F) {
	h := newHost(f)
	for _, seed := range list("4g", "1h30m", "A=a.test,b.test", "*.a.test:443", "~/x/**", "Docker, e2b,", "", "=") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		many := list(text)
		for _, flags := range []Flags{
			{Provider: text}, {Fallback: text, Engine: "srt"}, {Timeout: text}, {Memory: text}, {CPUs: text}, {MaxTurns: text},
			{DockerImage: text}, {AllowHost: many}, {Publish: many}, {DenyRead: many}, {Env: many}, {Secret: many},
		} {
			in := h.Input
			in.Flags, in.Environ = flags, list("DOCKER_HOST="+text)
			if _, err := Load(in); err != nil && advice.Hint(err) == "" {
				t.Errorf("the error lacks a hint: %v", err)
			}
		}
	})
}

func FuzzQuotedTextComesBack(f *testing.F) {
	h := newHost(f)
	for _, seed := range list("plain", "$${a} %{b} ${c} $", "\"\\\n\u200b", "e\u0301") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(strings.ToValidUTF8(text[:min(len(text), 1000)], ""), "\x00", "")
		doc, err := newLoader(h.Input).parse("fuzzed", []byte("environment { set = { A = "+quote(text)+" } }"), configFormat)
		if err != nil {
			t.Fatal(err)
		}
		if got := doc.layer[keySet].values[0].text; got != text {
			t.Errorf("got %q, want %q", got, text)
		}
	})
}
