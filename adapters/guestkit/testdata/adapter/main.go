// Command adapter is a minimal provider on guestkit's public API, with bubblewrap as its
// engine. It runs its arguments on the current folder, and passes on output and status.
// It leaves out the path rules, for which a real provider uses package mounts.
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit"
	_ "github.com/parallel-cc/parallel-cc/adapters/guestkit/guestinit" // makes this program the guest too
	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

type provider struct{}

func (provider) Name() string { return "minimal" }

func (provider) Capabilities() policy.Capabilities {
	return policy.Capabilities{policy.CapAllowList, policy.CapLocalFiles}
}

func (provider) Probe(context.Context) sandbox.Health {
	if _, err := exec.LookPath("bwrap"); err != nil {
		return sandbox.Health{Reason: err.Error(), Remedy: "Install bubblewrap."}
	}
	return sandbox.Health{Ready: true}
}

// Reopen has nothing to find: a sandbox ends with its holder, and keeps no files of its own.
func (provider) Reopen(context.Context, sandbox.RunID) (sandbox.Sandbox, error) {
	return nil, sandbox.ErrGone
}

func (provider) Create(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	link, guestEnd, err := guestkit.SocketLink()
	if err != nil {
		return nil, err
	}
	layout := guestkit.Layout{Workspace: "/tmp/workspace", Home: "/tmp/home", Env: []string{"PATH=/usr/bin:/bin"}}
	engine := exec.Command("bwrap", "--unshare-all", "--new-session", "--as-pid-1", "--cap-drop", "ALL",
		"--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--tmpfs", "/tmp",
		"--bind", spec.Files.Workspace, layout.Workspace, "--ro-bind", self, "/tmp/guest", "/tmp/guest", guestkit.SocketArg)
	engine.Stdin, engine.Stderr = guestEnd, os.Stderr
	err = engine.Start()
	_ = guestEnd.Close()
	if err != nil {
		_ = link.Close()
		return nil, err
	}
	client, err := guestkit.Connect(ctx, link, spec, layout)
	if err != nil {
		_ = engine.Wait()
		return nil, err
	}
	return &box{client, engine, sandbox.Info{ID: string(spec.Run), Workspace: layout.Workspace, Home: layout.Home}}, nil
}

type box struct {
	*guestkit.Client
	engine *exec.Cmd
	info   sandbox.Info
}

func (b *box) Info() sandbox.Info { return b.info }

func (b *box) Metrics(ctx context.Context) (sandbox.Metrics, error) {
	return guestkit.Usage(ctx, b.engine.Process.Pid), nil
}

func (b *box) Destroy(context.Context) error {
	_ = b.Close()
	_ = b.engine.Wait()
	return nil
}

// gateway refuses every connection that the sandbox makes. A real run gets the app's proxy.
type gateway struct{}

func (gateway) HostPort(conn net.Conn, _ policy.Port) { _ = conn.Close() }

func (gateway) Proxy(conn net.Conn, _ string) {
	fmt.Fprintln(conn, "refused by the gateway")
	_ = conn.Close()
}

func main() {
	ctx := context.Background()
	dir, err := os.Getwd()
	if err != nil {
		log.Fatal(err)
	}
	var p sandbox.Provider = provider{}
	box, err := p.Create(ctx, sandbox.Spec{Run: "example", Files: sandbox.Files{Workspace: dir}, Gateway: gateway{}})
	if err != nil {
		log.Fatal(err)
	}
	result, err := box.Exec(ctx, sandbox.Command{Argv: os.Args[1:], Stdout: os.Stdout, Stderr: os.Stderr})
	_ = box.Destroy(ctx)
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(result.ExitCode)
}
