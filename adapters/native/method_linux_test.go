package native

import (
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/guesttest"
	"github.com/parallel-cc/parallel-cc/adapters/guestkit/mounts"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func TestConfinementWithManyMounts(t *testing.T) {
	for name, config := range engines(t) {
		t.Run(name, func(t *testing.T) {
			is := is.New(t)
			files := guesttest.ManyRules(t, manyMounts)
			b := create(t, New(config), sandbox.Spec{Run: "run", Files: files})
			is.True(readFile(b.folder.mountList(), "") != "")
			is.Equal(sh(t, b, guesttest.TryManyRules), guesttest.AllRefused)
			is.Equal(sh(t, b, `awk '/^Cap(Inh|Prm|Eff|Amb):/ { printf "%d", $2 !~ /^0+$/ }' /proc/self/status`), "0000")
			// No process keeps the view from before the guest's mounts.
			is.Equal(sh(t, b, `cat /proc/[0-9]*/root"$PWD"/0/key 2>/dev/null; echo checked`), "checked\n")
			is.NoErr(b.Destroy(t.Context()))

			b = create(t, New(config), sandbox.Spec{Run: "run", Files: sandbox.Files{Workspace: files.Workspace}})
			is.Equal(sh(t, b, guesttest.TryManyRules), guesttest.NoneRefused)
		})
	}
}

func TestWhereTheGuestMayNotMount(t *testing.T) {
	all := engines(t)
	for _, name := range []string{"bwrap", "srt"} {
		t.Run(name, func(t *testing.T) {
			is, p := is.New(t), New(refusing(t, all[name], "CAP_SYS_ADMIN"))
			_, err := p.Create(t.Context(), sandbox.Spec{Run: "run", Files: guesttest.ManyRules(t, 800)})
			is.True(err != nil && strings.Contains(err.Error(), "more than bubblewrap takes") && strings.Contains(err.Error(), "refused CAP_SYS_ADMIN"))
			is.Equal(advice.Hint(err), mounts.TooManyHint)

			b := create(t, p, sandbox.Spec{Run: "run", Files: guesttest.ManyRules(t, manyMounts/4)})
			is.Equal(sh(t, b, `cat 0/key 2>/dev/null; cat 0/config`), "kept")
		})
	}
}
