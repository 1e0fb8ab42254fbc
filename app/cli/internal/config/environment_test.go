package config

import (
	"strings"
	"testing"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/schema"
)

func TestEachVariableGoesToItsHighestLayer(t *testing.T) {
	h := newHost(t)
	h.Environ = list("A=host", "B=host", "C=host", "D=host", "E=host", "EMPTY=")
	h.user("environment {\n pass = [\"E\"]\n set = { A = \"user\", KEPT = \"user\" }\n}")
	h.project("environment {\n pass = [\"A\", \"B\", \"C\", \"UNSET\"]\n set = { B = \"project\" }\n}")
	h.Flags["env"] = list("C= a=b,\n", "D=first", "D", "EMPTY", "NONE=", "MISSING")
	c := h.load()
	h.Equal(c.Env, list("A=host", "D=host", "EMPTY=", "KEPT=user", "B=project", "C= a=b,\n", "NONE="))
	h.Equal(c.Notices, list("--env MISSING passes nothing, because that variable is not set"))
}

func TestSecrets(t *testing.T) {
	h := newHost(t)
	h.user("secret \"A\" { hosts = [\"old.test\"] }\nsecret \"B\" { hosts = [\"b.test\"] }")
	h.Flags["secret"] = list("A=One.test, two.test", "A=*.three.test:8443")
	h.Environ = list("B=")
	c := h.load()
	h.Equal(len(c.Policy.Secrets), 2)
	h.Equal(joined(h, c.Policy.Secrets[0].Hosts), "b.test")
	h.Equal(joined(h, c.Policy.Secrets[1].Hosts), "one.test two.test *.three.test:8443")
	h.True(!c.Policy.Network.Stated)
	h.fails(c.CheckSecrets(), "B ("+h.stateFile(UserFile)+":2)", "A (--secret)")

	h.Environ = list("A=1", "B=2")
	h.NoErr(h.load().CheckSecrets())
	for _, env := range list("B", "B=x") {
		h.Flags["env"] = list(env)
		h.loadFails(`"B" is both a secret`, "--env")
	}
}

func TestMisplacedValuesAreNotRepeated(t *testing.T) {
	h := newHost(t)
	h.Environ = list("TOKEN=hush_value")
	for want, flags := range map[string]schema.Flags{
		"the value of TOKEN stands where its hosts belong": {"secret": {"TOKEN=hush_value"}},
		"names no host":                 {"secret": {"hush_value"}},
		"host 2 of TOKEN is not a host": {"secret": {"TOKEN=a.test,hush/value"}},
		"* is too wide":                 {"secret": {"TOKEN=*"}},
		"@npm is too wide":              {"secret": {"TOKEN=@npm"}},
		"--secret: a variable's name":   {"secret": {"TOKEN:hush=a.test"}},
		"--env: a variable's name":      {"env": {"TOKEN hush"}},
		"zero byte":                     {"env": {"TOKEN=hush\x00"}},
		"a URL stands":                  {"allow-host": {"https://me:hush@a.test"}},
		"password stands":               {"allow-host": {"me:hush@a.test"}},
	} {
		h.Flags = flags
		h.True(!strings.Contains(h.loadFails(want), "hush"))
	}

	h.Flags = schema.Flags{}
	for _, text := range list(
		`provider "e2b" { api_key = hush }`, `provider "e2b" { api_key = "hush }`, `provider "e2b" { api_key = ["hush"] }`,
		`provider "e2b" { api_key = 'hush' }`, `provider "e2b" { api_key = "hush\q" }`, `provider "e2b" { api_key = "${hush}" }`,
		`provider "e2b" { apikey = "hush" }`, `provider "e2b" { api_key "hush" }`, `provider "e2b" { api_key = "hush\t" }`,
		`environment { pass = ["TOKEN=hush"] }`, `environment { set = ["TOKEN=hush"] }`,
		`{"sandbox": {"providers": {"e2b": {"apiKey": hush}}}}`, `{"sandbox": {"providers": {"e2b": {"apiKey": ["hush"]}}}}`,
	) {
		h.File = h.file("c", text)
		message := h.loadFails(":1:")
		h.True(!strings.Contains(message, "hush") && !strings.Contains(message, "'h'"))
	}
}
