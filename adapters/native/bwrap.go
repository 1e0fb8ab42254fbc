//go:build unix

package native

import (
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit"
	"github.com/parallel-cc/parallel-cc/adapters/guestkit/mounts"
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

func (p *Provider) bwrap(v view, m method) (*launcher, error) {
	program, err := p.findBwrap(v.untrusted)
	if err != nil {
		return nil, err
	}
	argv := slices.Concat([]string{program}, m.bwrapArgs(), []string{"--"}, m.latePrefix(p.config.Executable), []string{p.config.Executable, guestkit.SocketArg})
	if m.join != "" || m.lateList != "" {
		argv = append([]string{"/bin/sh", "-c", m.join + `exec "$@" ` + m.lateRedirection(), "sh"}, argv...)
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = "/", []string{}
	// A session of its own has no terminal to inject into, and misses the user's Ctrl-C.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return &launcher{cmd: cmd}, nil
}

// readOnlySysctls makes the kernel's settings read-only. Root needs no capability to
// write them, and one such as core_pattern runs a program on the host.
func readOnlySysctls() []string {
	if os.Geteuid() != 0 {
		return nil
	}
	return []string{"--ro-bind", "/proc/sys", "/proc/sys"}
}

func (m method) bwrapArgs() []string {
	args := []string{
		"--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-net", "--unshare-cgroup-try",
		"--cap-drop", "ALL",
		// As process 1 the guest cannot be stopped from inside, so it always sees
		// the link close, and its exit ends the namespace.
		"--as-pid-1",
		"--ro-bind", "/", "/",
	}
	// The mounts that follow cover these. A covered mount point still cannot be
	// renamed, and unlike a visible one it lets files be moved across it.
	for _, pin := range slices.Backward(m.plan.Pins) {
		args = append(args, "--tmpfs", pin)
	}
	args = slices.Concat(args, m.lateOptions(), []string{"--dev", "/dev", "--proc", "/proc"}, m.sharedMemory(), readOnlySysctls())
	for _, mount := range m.plan.Mounts {
		switch path := mount.Path; {
		case mount.Access == mounts.Write:
			args = append(args, "--bind", path, path)
		case mount.Access == mounts.Read:
			args = append(args, "--ro-bind", path, path)
		case !mount.IsDir:
			args = append(args, "--ro-bind", "/dev/null", path)
		case path == "/tmp":
			args = append(append(args, m.size()...), "--perms", "1777", "--tmpfs", path)
		default:
			// Without write permission a write fails, rather than vanishing with the sandbox.
			// The size is for a command that changes the permission.
			args = append(append(args, m.size()...), "--perms", "0555", "--tmpfs", path)
		}
	}
	return args
}
