package e2e

import (
	"strings"
	"testing"

	"github.com/parallel-cc/parallel-cc/core/testkit"
)

func TestADenialSuggestsThePresetThatHasTheHost(t *testing.T) {
	each(t, []string{"bwrap"}, func(w *world) {
		testkit.Require(w, "mvn")
		mirror := w.servePlain("127.0.0.2")
		w.write("../home/.m2/settings.xml", mavenSettings(mirror.URL))
		denied := w.start(script("curl -sf "+mirror.URL, "--json")...).exits(22).record().Denied
		w.is.Equal(denied[0].Flag, "--allow-host @maven")
		w.is.Equal(denied[0].HCL, `network { allow = ["allowed.example.test", "@maven"] }`)
		w.is.Equal(w.ok(script("curl -sf "+mirror.URL, strings.Fields(denied[0].Flag)...)...), "reached ")
	})
}

func mavenSettings(mirror string) string {
	return `<settings><servers><server><id>m</id><password>made-up-password</password></server></servers>
		<mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>` + mirror + `</url></mirror></mirrors></settings>`
}

func TestAPresetsSettingsGoInWithoutTheirPasswords(t *testing.T) {
	each(t, []string{"bwrap-user", "srt", "docker"}, func(w *world) {
		testkit.Require(w, "mvn")
		settings := mavenSettings("https://mirror.example.test/maven")
		w.write("../home/.m2/settings.xml", settings)
		const show = "cat ~/.m2/settings.xml"
		w.is.Equal(w.attempt(show), "")
		out := w.ok(script(show, "--allow-host", "@maven")...)
		w.contains(out, "<url>https://mirror.example.test/maven</url>")
		w.lacks(out, "made-up-password")
		if w.engine == "docker" {
			return
		}
		w.is.Equal(w.ok(script(show, "--allow-host", "@maven", "--home", "fresh")...), out)
		// The user's own file is never replaced, wherever a grant leads.
		w.is.Equal(w.ok(script(show, "--allow-host", "@maven", "--allow-read", "~/.m2/settings.xml")...), settings)
		w.attempt(show, "--allow-host", "@maven", "--allow-write", "~/.m2")
		w.is.Equal(w.read("../home/.m2/settings.xml"), settings)
	})
}

func TestDownloadsPersistAndSettingsDoNot(t *testing.T) {
	each(t, []string{"bwrap-user", "docker"}, func(w *world) {
		downloads := ".local/share/pnpm/store/f .local/share/uv/python/f .yarn/berry/cache/f .bun/install/cache/f " +
			".cargo/git/f .rustup/toolchains/f .m2/wrapper/f .gradle/wrapper/f"
		const settings = " .cargo/config.toml .cargo/bin/f .rustup/settings.toml .m2/settings.xml .gradle/init.d/f .local/share/pnpm/f .bun/bin/f"
		if w.engine != "docker" {
			w.setenv("GOPATH", w.home+"/moved")
			w.is.Equal(w.ok(script(`echo "$GOPATH"`)...), w.home+"/moved\n")
			downloads += " moved/pkg/mod/f"
		}
		const list = `cd; for f in $ALL; do test ! -e $f || echo $f; done | xargs`
		all := []string{"--env", "ALL=" + downloads + settings}
		w.is.Equal(w.ok(script(`cd; for f in $ALL; do mkdir -p ${f%/*} && touch $f; done; `+list, all...)...), downloads+settings+"\n")
		w.is.Equal(w.ok(script(list, all...)...), downloads+"\n")
		w.is.Equal(w.sh(`ALL=$1; `+list, downloads+settings), "")
	})
}
