//go:build unix

package mounts

import (
	"bytes"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/wire"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func TestSplit(t *testing.T) {
	is := is.New(t)
	plan := New(sandbox.Files{
		Workspace: "/w", ReadOnly: []string{"/w/a/b/config"}, Readable: []string{"/w/vault/open"},
		Hidden: []string{"/elsewhere/key", "/w/key", "/w/kept", "/w/vault"},
	}, Read)
	early, late := plan.Split(5, "/w/kept/file")
	var paths []string
	for _, m := range early.Mounts {
		paths = append(paths, m.Path)
	}
	is.Equal(paths, []string{"/w", "/w/kept", "/w/vault", "/w/vault/open"})
	is.Equal(len(early.Pins), 0)

	encoded, err := late.Encode(func(path string) []string { return []string{"/1" + path, "/2" + path} }, "/cover")
	is.NoErr(err)
	list, err := wire.Receive[wire.Mounts](bytes.NewReader(encoded))
	is.NoErr(err)
	is.Equal(wire.Strings(list.HiddenFiles), []string{"/1/elsewhere/key", "/2/elsewhere/key", "/1/w/key", "/2/w/key"})
	is.Equal(wire.Strings(list.ReadOnly), []string{"/1/w/a/b/config", "/2/w/a/b/config"})
	is.Equal(list.Pins, []wire.Pins{{Root: wire.Text("/1/w"), Dirs: wire.Texts([]string{"a/b", "a"})}})

	_, err = late.Encode(func(string) []string { return nil }, "")
	is.True(err != nil)

	early, late = plan.Split(6, "/w/kept/file")
	is.Equal(early, plan)
	is.Equal(late.Len(), 0)
}

func TestAWritableRootIsNotSplit(t *testing.T) {
	_, late := New(sandbox.Files{Workspace: "/", Hidden: []string{"/a/key"}}, Read).Split(1)
	is.New(t).Equal(late.Len(), 0)
}
