//go:build unix

package mounts

import (
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func TestOnlyAChangeOfAccessCostsAMount(t *testing.T) {
	is := is.New(t)
	files := sandbox.Files{
		Workspace: "/h/w",
		Writable:  []string{"/h/w/again", "/h/w/ro/inside"},
		Readable:  []string{"/h/w/example", "/h/w/vault/open", "/opt/tool"},
		ReadOnly:  []string{"/h/w/a/b/config", "/h/w/ro", "/etc"},
		Hidden:    []string{"/h", "/h/.ssh", "/h/w/example", "/h/w/vault"},
	}
	inWorkspace := []Mount{
		{Path: "/h/w", Access: Write, Over: Hide},
		{Path: "/h/w/a/b/config", Access: Read, Over: Write},
		{Path: "/h/w/ro", Access: Read, Over: Write},
		{Path: "/h/w/vault", Access: Hide, Over: Write},
		{Path: "/h/w/vault/open", Access: Read, Over: Hide},
	}
	pins := []string{"/h/w/a", "/h/w/a/b"}
	is.Equal(New(files, Read), Plan{append([]Mount{{Path: "/h", Access: Hide, Over: Read}}, inWorkspace...), pins})
	is.Equal(New(files, Hide), Plan{append(inWorkspace, Mount{Path: "/opt/tool", Access: Read, Over: Hide}), pins})
}

func TestAWorkspaceInsideAGrantCannotBeSwapped(t *testing.T) {
	plan := New(sandbox.Files{Workspace: "/g/w", Writable: []string{"/g"}, ReadOnly: []string{"/g/w/.git/config"}}, Read)
	is.New(t).Equal(plan.Pins, []string{"/g/w", "/g/w/.git"})
}
