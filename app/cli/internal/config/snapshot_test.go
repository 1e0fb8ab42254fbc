package config

import (
	"os"
	"testing"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/schema"
)

func TestARestoredConfigIsTheSameAndReadsNoFile(t *testing.T) {
	h := newHost(t)
	h.Environ = list("CI=true", "TOKEN=made-up")
	path := h.user(h.sample("full.hcl"))
	h.Legacy = true
	h.Flags = schema.Flags{"timeout": {"5"}, "env": {"RAW=caf\xe9", "UNSET"}, "deny-read": {"here", "~/there"}, "docker-cpus": {"1"}}
	loaded := h.load()
	data, err := loaded.Snapshot()
	h.NoErr(err)
	h.user("broken since")
	h.NoErr(os.RemoveAll(h.Workspace))

	restored, err := Restore(data, Input{Environ: h.Environ, Providers: h.Providers, Agents: h.Agents})
	h.NoErr(err)
	h.Equal(withoutSources(restored), withoutSources(loaded))
	h.Equal(restored.Settings(), loaded.Settings())
	h.Equal(restored.Env[len(restored.Env)-1], "RAW=caf\xe9")
	h.Equal(restored.Files, list(path))
	h.Equal(list(restored.Agent.Name, h.order(restored)), list("claude", "docker"))
	h.True(len(loaded.Notices) == 1 && len(restored.Notices) == 0)

	_, err = Restore(data, Input{Providers: h.Providers[:2], Agents: h.Agents})
	h.fails(err, "other settings")
	_, err = Restore(data[:len(data)/2], h.Input)
	h.fails(err, "cannot take over")
}
