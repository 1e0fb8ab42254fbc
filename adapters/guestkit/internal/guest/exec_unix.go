//go:build unix

package guest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/wire"
)

// The statuses that shells give a program that they cannot start.
const (
	exitNotExecutable = 126
	exitNotFound      = 127
)

func (g *guest) exec(control wire.Conn, given streams) {
	defer control.Close()
	exit, err := g.run(control, given)
	if err != nil {
		exit.Error = err.Error()
	}
	_ = wire.Send(control, exit)
}

func (g *guest) run(control wire.Conn, given streams) (wire.Exit, error) {
	std := &stdio{given: given}
	defer std.finish()
	request, err := wire.Receive[wire.Exec](control)
	if err != nil {
		return wire.Exit{}, err
	}
	dir, argv := string(request.Dir), wire.Strings(request.Argv)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return wire.Exit{}, fmt.Errorf("the folder %s does not exist in the sandbox", dir)
	}
	if err := std.connect(request); err != nil {
		return wire.Exit{}, err
	}

	env := newEnvironment(g.baseEnv, append([]string{"PWD=" + dir}, wire.Strings(request.Env)...))
	if err := addWrappers(&env); err != nil {
		// The command may be the one that frees the space.
		fmt.Fprintf(std.files[2], "parallel-cc: ssh will not find the proxy: %v\n", err)
	}

	child, err := g.start(argv, &syscall.ProcAttr{
		Dir:   dir,
		Env:   env,
		Files: []uintptr{std.files[0].Fd(), std.files[1].Fd(), std.files[2].Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: request.Terminal != nil},
	})
	if errors.Is(err, syscall.ENOENT) {
		fmt.Fprintf(std.files[2], "parallel-cc: %s: command not found in the sandbox\n", argv[0])
		return wire.Exit{Code: exitNotFound}, nil
	}
	if err != nil {
		fmt.Fprintf(std.files[2], "parallel-cc: %s: cannot execute: %v\n", argv[0], err)
		return wire.Exit{Code: exitNotExecutable, Exhausted: wire.Exhausted{Processes: errors.Is(err, syscall.EAGAIN)}}, nil
	}
	std.closeFiles()

	go func() {
		for {
			order, err := wire.Receive[wire.Control](control)
			switch {
			case err != nil:
				g.children.signal(child, syscall.SIGKILL)
				return
			case order.Resize != nil:
				std.resize(*order.Resize)
			default:
				g.children.signal(child, syscall.Signal(order.Signal))
			}
		}
	}()
	return g.await(child, request), nil
}

// await waits for a command, and ends it at its timeout. The holder cannot be
// relied on for that: it may be suspended.
func (g *guest) await(command *child, request wire.Exec) wire.Exit {
	var timedOut atomic.Bool
	if request.Timeout > 0 {
		defer time.AfterFunc(request.Timeout, func() {
			timedOut.Store(true)
			g.children.signal(command, syscall.SIGTERM)
			time.AfterFunc(request.Grace, func() { g.children.signal(command, syscall.SIGKILL) })
		}).Stop()
	}
	exited := make(chan struct{})
	go g.limits.watch(exited, g.children.killAll)
	exit := wire.Exit{Code: <-command.exit}
	exit.TimedOut = timedOut.Load()
	if exit.Code != 0 {
		// What the command left behind is the evidence, so it is looked at before it is ended.
		exit.Exhausted = cmp.Or(command.killedFor, g.limits.exhausted())
	}
	g.children.finish(command)
	close(exited)
	return exit
}

// start finds and starts a program as execvp does.
func (g *guest) start(argv []string, attr *syscall.ProcAttr) (*child, error) {
	failure := syscall.ENOENT
	for _, path := range candidates(argv[0], attr) {
		started, err := g.children.start(path, argv, attr)
		if errors.Is(err, syscall.ENOEXEC) {
			return g.children.start("/bin/sh", append([]string{"sh", path}, argv[1:]...), attr)
		}
		if !errors.Is(err, syscall.EACCES) {
			return started, err
		}
		failure = syscall.EACCES
	}
	return nil, failure
}

func candidates(program string, attr *syscall.ProcAttr) []string {
	if strings.Contains(program, "/") {
		return []string{program}
	}
	var paths []string
	for dir := range strings.SplitSeq(environment(attr.Env).searchPath(), ":") {
		if !strings.HasPrefix(dir, "/") {
			dir = attr.Dir + "/" + dir
		}
		path := dir + "/" + program
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			paths = append(paths, path)
		}
	}
	return paths
}
