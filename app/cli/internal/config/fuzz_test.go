package config

import (
	"strings"
	"testing"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/config/configfile"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/schema"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

func FuzzFile(f *testing.F) {
	h := newHost(f)
	for _, seed := range list(h.sample("full.hcl"), h.sample("earlier.json"), h.sample("srt.json"), configfile.Starter(Keys(h.Input)),
		"sandbox {\n setup = [<<-A\n $${x}\n A\n]\n}", `a = [for x in [1]: "${x}"]`, `{/**/"a":[1,],}`, "\xff\xfe#\x00") {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _, err := newLoader(h.Input).parse("fuzzed", data, configfile.Any)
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
		for _, flags := range []schema.Flags{
			{"provider": {text}}, {"fallback": {text}, "engine": {"srt"}}, {"timeout": {text}}, {"memory": {text}}, {"cpus": {text}}, {"max-turns": {text}},
			{"docker-image": {text}}, {"allow-host": many}, {"publish": many}, {"deny-read": many}, {"env": many}, {"secret": many},
		} {
			in := h.Input
			in.Flags, in.Environ = flags, list("DOCKER_HOST="+text)
			if _, err := Load(in); err != nil && advice.Hint(err) == "" {
				t.Errorf("the error lacks a hint: %v", err)
			}
		}
	})
}
