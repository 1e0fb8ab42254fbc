package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestTheExampleBuildsAndRunsOutsideTheWorkspace(t *testing.T) {
	each(t, []string{"bwrap"}, func(w *world) {
		project, err := filepath.Abs("../../..")
		w.is.NoErr(err)
		build := exec.Command("bash", "-ec", `cp -R "$1/examples/embed" .; cd embed; test "$(wc -l <main.go)" -lt 60
			sed -i "s|=> \.\./\.\.|=> $1|; s|^module .*|module example.test/embed|" go.mod
			go build -o ../bin/embed .`, "bash", project)
		build.Dir, build.Env = w.root, append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
		out, err := build.CombinedOutput()
		if err != nil {
			w.Fatalf("%v\n%s", err, out)
		}

		const text = `echo inside >work; echo out; echo err >&2; { echo x >../outside; } 2>/dev/null; exit 42`
		p := w.launch(w.command(w.at("bin/embed"), "sh", "-c", text)).exits(42)
		w.is.Equal(p.stdout.String()+p.stderr.String()+w.read("work")+w.read("../outside"), "out\nerr\ninside\nabsent")
		w.is.Equal(*w.status("last").ExitCode, 42) // the CLI sees the library's runs
		w.launch(w.command("sh", "-c", text)).exits(42)
		w.is.Equal(w.read("../outside"), "x\n")
	})
}
