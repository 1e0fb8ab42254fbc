package access

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"
)

// The names are spelled out here too, so that a slip in the product's list cannot expose a store unnoticed.
func TestEachToolsCredentialsAreHidden(t *testing.T) {
	is := is.New(t)
	home, err := filepath.EvalSymlinks(t.TempDir())
	is.NoErr(err)
	stores := strings.Fields(`.ssh .aws .gnupg .azure .kube .docker .netrc .npmrc .pypirc .git-credentials .vault-token
		.claude .claude.json .codex .gemini .e2b .pgpass .terraformrc .cargo/credentials.toml .m2/settings.xml .bash_history
		.config/gh .config/gcloud .config/google-chrome .local/share/keyrings .cache/huggingface/token
		.local/share/opencode/auth.json .qwen .copilot .gradle/gradle.properties`)
	for _, name := range append(stores, ".bashrc") {
		path := filepath.Join(home, name)
		is.NoErr(os.MkdirAll(filepath.Dir(path), 0o700))
		is.NoErr(os.WriteFile(path, nil, 0o600))
	}
	hidden := credentialStores(home, nil)
	for _, name := range stores {
		if !slices.Contains(hidden, filepath.Join(home, name)) {
			t.Errorf("%s is not hidden", name)
		}
	}
	is.True(!slices.Contains(hidden, filepath.Join(home, ".bashrc")))
	is.True(LooksLikeCredential("deploy/.vault-token"))
}
