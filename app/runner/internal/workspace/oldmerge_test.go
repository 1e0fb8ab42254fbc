//go:build unix

package workspace_test

import (
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace"
)

func TestApplyGivesTheSameWithAndWithoutMergeTree(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, run, user, conflict string }{
		{name: "lines apart", run: "echo run >>old.txt; chmod +x old.txt", user: "{ echo user; seq 30 60; } >old.txt"},
		{name: "a renamed file", run: "mv old.txt 'src/é new'", user: "echo user >>old.txt"},
		{name: "the same change", run: "rm gone.txt; ln -s a link; echo x >new", user: "rm gone.txt; ln -s a link"},
		{name: "the same lines", run: "echo run >>old.txt", user: "echo user >>old.txt", conflict: "old.txt"},
		{name: "a removed file", run: "rm old.txt", user: "echo user >>old.txt", conflict: "old.txt"},
		{name: "two new files", run: "echo run >new", user: "echo user >new", conflict: "new"},
		{name: "a folder for a file", run: "rm old.txt; mkdir old.txt; echo x >old.txt/a", user: "echo user >>old.txt", conflict: "old.txt"},
	} {
		t.Run(c.name, func(t *testing.T) {
			is := is.New(t)
			apply := func(wrapper string) map[string]string {
				p := newRepo(t, "")
				p.wrapGit(wrapper)
				j := p.start(localCopy(), workspace.Options{})
				j.sh(c.run)
				j.finish()
				p.sh(c.user)
				if _, err := j.Apply(t.Context()); c.conflict == "" {
					is.NoErr(err)
				} else {
					is.True(errorMentions(err, "conflicts with yours in "+c.conflict))
				}
				is.True(exists(p.top + "/merged"))
				return files(p.root)
			}
			is.Equal(apply(`case "$*" in *merge-tree*) exit 129;; *merge-recursive*) touch "$TOP/merged"; esac`),
				apply(`case "$*" in *merge-tree*) touch "$TOP/merged"; esac`))
		})
	}
}
