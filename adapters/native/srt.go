//go:build unix

package native

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/parallel-cc/parallel-cc/adapters/internal/guest"
	"github.com/parallel-cc/parallel-cc/adapters/internal/mounts"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostexec"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func (p *Provider) findSrt(writable []string) (string, error) {
	name, search := "srt", p.config.getenv("PATH")
	if given := p.config.SrtPath; given != "" {
		name = filepath.Base(given)
		if name != given {
			search = filepath.Dir(given)
		}
	}
	program, err := hostexec.Find(name, search, writable)
	if err != nil {
		hint := "A copy in a folder that the sandbox can write, such as the workspace, is never used."
		if p.config.SrtPath != "" {
			hint = fmt.Sprintf("srt_path is %s. %s", p.config.SrtPath, hint)
		}
		return "", advice.New("srt CLI not found. Install with: npm install -g @anthropic-ai/sandbox-runtime", hint)
	}

	needs := [][2]string{{"rg", "ripgrep"}}
	if p.hasNamespaces() {
		needs = append(needs, [2]string{"bwrap", "bubblewrap"}, [2]string{"socat", "socat"})
	}
	for _, need := range needs {
		if _, err := hostexec.Find(need[0], p.config.getenv("PATH"), writable); err != nil {
			return "", p.notInstalled(need[1])
		}
	}
	return program, nil
}

// srt wraps the guest, once for the sandbox's life. Commands, signals, statuses
// and connections all travel over the guest's link, so none of them meets srt's
// quoting, signal handling or proxy.
func (p *Provider) srt(v view, spec sandbox.Spec) (*launcher, error) {
	program, err := p.findSrt(v.untrusted)
	if err != nil {
		return nil, err
	}
	// srt runs a helper from its package inside the sandbox.
	for _, script := range realPaths(program) {
		v.files.Readable = append(v.files.Readable, realPaths(filepath.Join(script, "../../vendor"))...)
	}
	settings, err := srtSettings(mounts.New(v.files, mounts.Read), spec.Policy, p.hasNamespaces())
	if err != nil {
		return nil, err
	}

	// srt puts sockets into its TMPDIR, so the path must be short, and
	// placeholders into its working folder, unless the sandbox cannot write there.
	dir, err := os.MkdirTemp("/tmp", "pcc-srt-")
	if err != nil {
		return nil, advice.Wrap(err, "cannot make a folder for srt", "Make room in /tmp.")
	}
	l := &launcher{}
	l.onEnd(func() { _ = os.RemoveAll(dir) })
	settingsFile := filepath.Join(dir, "settings.json")
	if err := errors.Join(os.WriteFile(settingsFile, settings, 0o600), l.startWatchdog(dir)); err != nil {
		l.cleanUp()
		return nil, advice.Wrap(err, "cannot prepare srt", "Make room in /tmp.")
	}

	// The run's ID marks this sandbox's lines in the system log.
	script := fmt.Sprintf(": %s; exec '%s' %s", spec.Run, strings.ReplaceAll(p.config.Executable, "'", `'\''`), guest.SocketArg)
	l.cmd = exec.Command(program, "--settings", settingsFile, "-c", script)
	l.cmd.Dir = dir
	l.cmd.Env = []string{
		"PATH=" + hostexec.SafePath(p.config.getenv("PATH"), v.untrusted),
		"HOME=" + dir, "TMPDIR=" + dir, "CLAUDE_CODE_TMPDIR=" + dir,
		// Otherwise bash takes the socket on its input for a remote login, and reads its rc files.
		"SHLVL=2",
	}
	// A version manager's shim for node needs these.
	l.cmd.Env = append(l.cmd.Env, p.config.toolchainEnv()...)
	l.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: l.group}
	if p.goos == "darwin" {
		l.watchViolations("/usr/bin/log", script, p.config.Log)
	}
	return l, nil
}

// startWatchdog starts the leader of srt's process group. Should the holder
// die, it ends the group and removes dir: under srt the guest is not process 1,
// so a command could stop it from seeing the lifeline close.
func (l *launcher) startWatchdog(dir string) error {
	watchdog := exec.Command("/bin/sh", "-c", `trap '' HUP; read -r _; sleep 1; rm -rf -- "$1"; kill -KILL 0`, "watchdog", dir)
	watchdog.Dir, watchdog.Env = "/", []string{"PATH=/usr/bin:/bin"}
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := watchdog.StdinPipe(); err != nil {
		return err
	}
	if err := watchdog.Start(); err != nil {
		return err
	}
	l.group = watchdog.Process.Pid
	l.onEnd(func() {
		_ = syscall.Kill(-l.group, syscall.SIGKILL)
		_ = watchdog.Wait()
	})
	return nil
}
