package docker

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/core/testkit"
)

// useImageWithUser adds to the test image a user whose home, of mode 750, has a tool that needs its settings.
func (r *rig) useImageWithUser(home string) {
	name, container := "parallel-cc-test:"+randomName(), randomName()
	r.docker(nil, "run", "--name", container, "--network", "none", r.config.Image, "sh", "-ec", `
		echo "vscode:x:4321:4321::$0:/bin/bash" >>/etc/passwd; echo vscode:x:4321: >>/etc/group
		mkdir -p "$0/.local/bin" "$0/.config/tool"; cd "$0"
		echo setting >.config/tool/rc
		printf '#!/bin/sh\ncat ~/.config/tool/rc && echo used >>~/.config/tool/rc\n' >.local/bin/tool
		chmod +x .local/bin/tool; chown -R 4321:4321 .; chmod -R o= .`, home)
	r.docker(nil, "commit", "--change", "USER vscode", "--change", "ENV PATH="+home+"/.local/bin:/usr/bin:/bin", container, name)
	r.docker(nil, "rm", container)
	r.Cleanup(func() { r.docker(nil, "image", "rm", name) })
	r.config.Image = name
}

func TestContainerKeepsTheImagesUserAndHome(t *testing.T) {
	t.Parallel()
	is, r := is.New(t), newRig(t)
	r.useImageWithUser("/home/vscode")
	const script = `tool && ~/.local/bin/tool && whoami`
	want := r.docker(nil, "run", "--rm", "--network", "none", r.config.Image, "sh", "-c", script)
	is.Equal(want, "setting\nsetting\nused\nvscode")
	if os.Getuid() == 0 {
		want = strings.Replace(want, "vscode", "root", 1)
	}

	spec := newSpec(tempDir(t))
	box := r.create(spec)
	is.Equal(sh(t, box, script), want)
	is.Equal(sh(t, box, `touch made && stat -c %u:%g made`), fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()))
	is.NoErr(os.Chmod(filepath.Join(spec.Files.Workspace, "made"), 0o600)) // only its owner can
}

func TestContainerCopiesNoFileOfTheHostsIntoItsHome(t *testing.T) {
	t.Parallel()
	is, r := is.New(t), newRig(t)
	// The image's home is also a folder of the host's, with a grant in it. /tmp would be covered.
	home, err := os.MkdirTemp("/var/tmp", "pcc")
	is.NoErr(err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	r.useImageWithUser(home)
	spec := newSpec(tempDir(t))
	note := write(t, filepath.Join(home, "grant/note"), "host")
	spec.Files.Readable = []string{filepath.Dir(note)}
	is.Equal(sh(t, r.create(spec), `find ~ -type f -name note; cat "$1"`, note), "host")
}

func TestAGrantedDeviceOpens(t *testing.T) {
	t.Parallel()
	is, r := is.New(t), newRig(t)
	// The engine forbids this device by default, and opening it does nothing.
	const device, open = "/dev/fuse", `(: <>"$1") 2>/dev/null && echo opened || echo refused`
	outside, err := os.OpenFile(device, os.O_RDWR, 0)
	if err != nil {
		testkit.Missing(t, device)
	}
	is.NoErr(outside.Close())

	spec := newSpec(tempDir(t))
	spec.Files.Readable = []string{device}
	is.Equal(sh(t, r.create(spec), `test -c "$1" && `+open, device), "refused")
	spec = newSpec(tempDir(t))
	spec.Files.Writable = []string{device}
	is.Equal(sh(t, r.create(spec), open, device), "opened")
}
