//go:build unix

package workspace_test

import (
	"os"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace"
)

// The sample must never be edited: every later version has to open it.
func TestStateOfVersionOneOpens(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, "")
	j := p.start(localCopy(), workspace.Options{})
	j.sh("echo x >tool.sh; echo x >githooks; rm old.txt")
	sample := strings.NewReplacer("@ROOT@", p.root, "@STATE@", p.states, "@COMMIT@", p.sh("git rev-parse HEAD"),
		"@TREE@", p.sh("git rev-parse HEAD^{tree}")).Replace(string(must(os.ReadFile("testdata/workspace-v1.json"))))
	file := j.opts.RunDir + "/workspace.json"
	is.NoErr(os.WriteFile(file, []byte(sample), 0o600))

	out := j.reopen().finish()
	is.Equal(out.ChangedFiles, []string{"githooks", "tool.sh"})
	is.True(mentions(out.Warnings, "protected", "githooks") && mentions(out.Warnings, "deny_write", "tool.sh"))
	is.Equal(p.sh("git log -1 --format='%an: %s' from-sample"), "Sample Author: A run of version 1")

	is.NoErr(os.Remove(j.opts.RunDir + "/workspace.git/workspace.json"))
	for text, why := range map[string]string{`{"formatVersion": 2}`: "later version", `{"formatVersion": 1}`: "damaged", "{": "damaged"} {
		is.NoErr(os.WriteFile(file, []byte(text), 0o600))
		_, err := workspace.Reopen(j.opts.RunDir, nil)
		is.True(errorMentions(err, why))
	}
}
