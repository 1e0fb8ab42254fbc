package repo_test

import (
	"testing"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/repo"
)

func TestPortability(t *testing.T) {
	for want, settings := range map[repo.Portability][]repo.Setting{
		repo.Portable: {
			{Key: "pull.rebase", Value: "true"}, {Key: "alias.tokens", Value: "grep token"}, {Key: "http.postbuffer", Value: "1m"},
			{Key: "remote.origin.url", Value: "ssh://git@git.example.test/a"}, {Key: "url.https://git.example.test/.insteadof", Value: "git@git.example.test:"},
		},
		repo.Replaced: {{Key: "core.worktree", Value: "/elsewhere"}, {Key: "includeif.gitdir:~/.path", Value: "more"}, {Key: "filter.lfs.clean", Value: "git-lfs clean"}},
		repo.HostOnly: {
			{Key: "credential.helper", Value: "store"}, {Key: "jira.key", Value: "made-up"}, {Key: "http.https://git.example.test/.extraheader", Value: "X: y"},
			{Key: "sendemail.smtppass", Value: "made-up"}, {Key: "user.token", Value: "made-up"}, {Key: "lfs.url", Value: "https://me:made-up@git.example.test"},
			{Key: "url.https://made-up@git.example.test/.insteadof", Value: "x"}, {Key: "url.git@git.example.test:.insteadof", Value: "https://git.example.test/"},
			{Key: "alias.pr", Value: "!curl -H 'Authorization: token made-up'"}, {Key: "alias.pr", Value: "!GH_TOKEN=made-up gh pr list"},
			{Key: "filter.enc.clean", Value: "openssl enc -aes-256-cbc -k made-up"},
		},
	} {
		for _, s := range settings {
			if got := s.Portability(); got != want {
				t.Errorf("%s = %s: got %d, want %d", s.Key, s.Value, got, want)
			}
		}
	}
}

func TestProgram(t *testing.T) {
	for text, want := range map[string]string{
		`filter.a.clean="git-crypt" clean`: "git-crypt", `core.editor='/opt/my editor' -w`: "/opt/my editor", "pager.log=delta": "delta",
		"pager.log=true": "", "core.pager=LESS=R less": "", `filter.a.clean="$(where)"/x`: "", "pull.rebase=merges": "",
	} {
		if got := repo.SettingOf(text).Program(); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
