//go:build unix

package workspace_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace"
)

func TestEachGitCallInARemoteSandboxIsKilledInTurn(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, `echo '*.log' >.gitignore; git add .; git commit -qm ignore; mkdir ../bin
		cat >../bin/git <<-END
		#!/bin/sh
		echo >>\$TOP/calls; test \$(wc -l <\$TOP/calls) = \$KILL_AT && touch \$TOP/struck && kill -9 \$\$
		exec $(command -v git) "\$@"
		END
		chmod +x ../bin/git`)
	j := p.start(remoteCopy(), workspace.Options{})
	j.sh("echo c >c; git add c; git commit -qm inside; echo f >forced.log; git add -f forced.log; git init -q nested; echo n >nested/n")
	p.sh(`cp -a "$TOP"/box-* "$TOP/box"`)

	for turn, struck := 1, true; struck; turn++ {
		// Each turn starts with nothing of the one before in the sandbox.
		p.sh(fmt.Sprintf(`cd "$TOP"; rm -rf calls struck box-%[1]s; cp -a box box-%[1]s`, j.opts.Run))
		j.box.env = []string{"PATH=" + p.top + "/bin:" + os.Getenv("PATH"), fmt.Sprint("KILL_AT=", turn)}
		out, err := j.Snapshot(t.Context(), j.box)
		struck = exists(p.top + "/struck")
		is.True(struck || err == nil && turn > 5)
		if j.box.env = nil; err != nil {
			out = must(j.Snapshot(t.Context(), j.box))
		}
		is.Equal(out.ChangedFiles, []string{"c", "forced.log", "nested/n"})
		is.Equal(len(out.Warnings), 0)
	}
}
