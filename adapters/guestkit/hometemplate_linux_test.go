package guestkit

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/guest"
	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/procfs"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func TestHomeStartsFromATemplate(t *testing.T) {
	is, template := is.New(t), t.TempDir()
	for dir := template; dir != "/"; dir = filepath.Dir(dir) {
		if procfs.MountPoints()[dir] {
			t.Skip("a template must be on the root file system, and TMPDIR is not")
		}
	}
	prepare := exec.Command("sh", "-ec", `mkdir -p .config/tool a/cache many bin
		echo setting >.config/tool/rc; ln -s "$PWD/.config/tool/rc" absolute; ln -s ../.config/tool/rc bin/relative
		echo 'echo ran' >bin/tool; chmod +x bin/tool; ln -s /bin/sh bin/shell
		echo image >a/cache/old; echo beside >a/note; echo image >.node-fetch.cjs
		head -c 300000 /dev/zero >large; cd many; seq 2001 | xargs touch`)
	prepare.Dir = template
	is.NoErr(prepare.Run())

	b, err := connectWith(t, guest.SocketArg, sandbox.Spec{}, Layout{HomeTemplate: template})
	is.NoErr(err)
	is.Equal(b.run(sh(`cd && bin/shell -c bin/tool && cat a/note && wc -c <large && ls many/ | wc -l`), 0), "ran\nbeside\n300000\n2001\n")
	is.Equal(b.run(sh(`cd && echo changed >absolute && cat bin/relative `+template+`/absolute`), 0), "changed\nsetting\n")
	// What is too large is linked, and the sandbox's own files and caches win.
	b.run(sh(`cd && test -L large && test -L many && test ! -e a/cache/old && ! grep -qx image .node-fetch.cjs`), 0)

	b, err = connectWith(t, guest.SocketArg, sandbox.Spec{}, Layout{HomeTemplate: template + "/absent"})
	is.NoErr(err)
	is.Equal(b.run(sh(`ls ~`), 0), "a\n")
}
