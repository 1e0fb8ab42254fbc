package repo_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/git"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/repo"
)

// askGit returns how git itself reads text.
func askGit(t *testing.T, text string) ([]repo.Setting, error) {
	dir := t.TempDir()
	file := filepath.Join(dir, "config")
	is := is.New(t)
	is.NoErr(os.WriteFile(file, []byte(text), 0o600))
	g, err := git.Find(os.Environ(), nil)
	is.NoErr(err)
	config, err := repo.Config{}.Ask(t.Context(), g.In(dir).WithEnv("GIT_DIR="+dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+file, "GIT_CONFIG_COUNT=0", "GIT_CONFIG_PARAMETERS="))
	return config.Settings, err
}

func TestParseAgreesWithGit(t *testing.T) {
	for _, text := range []string{
		"\ufeff[Core]\r\n\tHooksPath = a b  # comment\r\n; other\r\nflag\r\n",
		"[core] fsmonitor=x\n[a \"Sub \\\"q\\\" \\\\\"]b = \" lead\\t\\n\" ; c\n",
		"[a.B]\nc = one \\\n two\nd =\ne = \"#;\"",
		"[a]\nb = x\\\n[core]\nc = y",
		"[a]\n# x\\\nb = c",
		"[a]\nb = \"open\n", "[a]\nb = \\q\n", "[a\n", "[a \"b\n", "[a]\nb c\n", "[a]\n= c\n",
		repo.Format([]repo.Setting{{Key: "remote.a \"b\".c.url", Value: " x\"\\\n[core]#"}, repo.SettingOf("a.b=c=d")}),
	} {
		is := is.New(t)
		want, wantErr := askGit(t, text)
		got, err := repo.Parse(text)
		is.Equal(err != nil, wantErr != nil)
		if err == nil {
			is.Equal(got, want)
		}
	}
}
