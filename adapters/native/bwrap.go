//go:build unix

package native

import (
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/parallel-cc/parallel-cc/adapters/internal/guest"
	"github.com/parallel-cc/parallel-cc/adapters/internal/mounts"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostexec"
)

func (p *Provider) findBwrap(writable []string) (string, error) {
	if !p.hasNamespaces() {
		return "", advice.New("the bwrap engine runs only on Linux", "Use --engine srt.")
	}
	program, err := hostexec.Find("bwrap", p.config.getenv("PATH"), writable)
	if err != nil {
		return "", p.notInstalled("bubblewrap")
	}
	return program, nil
}

func (p *Provider) bwrap(v view) (*launcher, error) {
	program, err := p.findBwrap(v.untrusted)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, append(bwrapArgs(mounts.New(v.files, mounts.Read)), "--", p.config.Executable, guest.SocketArg)...)
	cmd.Dir, cmd.Env = "/", []string{}
	// A session of its own has no terminal to inject into, and misses the user's Ctrl-C.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return &launcher{cmd: cmd}, nil
}

// kernelSeal makes the kernel's settings read-only. Root needs no capability to
// write them, and one such as core_pattern runs a program on the host.
func kernelSeal() []string {
	if os.Geteuid() != 0 {
		return nil
	}
	return []string{"--ro-bind", "/proc/sys", "/proc/sys"}
}

func bwrapArgs(plan mounts.Plan) []string {
	args := []string{
		"--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-net", "--unshare-cgroup-try",
		"--cap-drop", "ALL",
		// As process 1 the guest cannot be stopped from inside, so it always sees
		// the lifeline close, and its exit ends the namespace.
		"--as-pid-1",
		"--ro-bind", "/", "/",
	}
	// The mounts that follow cover these. A covered mount point still cannot be
	// renamed, and unlike a visible one it lets files be moved across it.
	for _, pin := range slices.Backward(plan.Pins) {
		args = append(args, "--tmpfs", pin)
	}
	args = append(append(args, "--dev", "/dev", "--proc", "/proc"), kernelSeal()...)
	for _, m := range plan.Mounts {
		switch {
		case m.Access == mounts.Write:
			args = append(args, "--bind", m.Path, m.Path)
		case m.Access == mounts.Read:
			args = append(args, "--ro-bind", m.Path, m.Path)
		case !m.IsDir:
			args = append(args, "--ro-bind", "/dev/null", m.Path)
		case m.Path == "/tmp":
			args = append(args, "--perms", "1777", "--tmpfs", m.Path)
		default:
			// Without write permission a write fails, rather than vanishing with the sandbox.
			args = append(args, "--perms", "0555", "--tmpfs", m.Path)
		}
	}
	return args
}
