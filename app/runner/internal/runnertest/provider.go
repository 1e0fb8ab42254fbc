//go:build unix

package runnertest

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

type provider struct {
	top string
}

func (provider) Name() string { return "folder" }

func (provider) Capabilities() policy.Capabilities {
	return policy.Capabilities{policy.CapLocalFiles, policy.CapHostTools, policy.CapAllowList}
}

func (provider) Probe(context.Context) sandbox.Health { return sandbox.Health{Ready: true} }

func (provider) Reopen(context.Context, sandbox.RunID) (sandbox.Sandbox, error) {
	return nil, sandbox.ErrGone
}

func (p provider) Create(_ context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	return box{info: sandbox.Info{ID: string(spec.Run), Workspace: spec.Files.Workspace, Home: p.top + "/box-" + string(spec.Run)}}, nil
}

type box struct {
	sandbox.Sandbox
	info sandbox.Info
}

func (b box) Info() sandbox.Info                             { return b.info }
func (box) Destroy(context.Context) error                    { return nil }
func (box) Status(context.Context) (sandbox.State, error)    { return sandbox.Running, nil }
func (box) Metrics(context.Context) (sandbox.Metrics, error) { return sandbox.Metrics{}, nil }

func (box) Upload(_ context.Context, path string, mode fs.FileMode, content io.Reader) error {
	data, err := io.ReadAll(content)
	return errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, mode))
}

func (box) Download(_ context.Context, path string, w io.Writer) error {
	data, err := os.ReadFile(path)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

func (b box) Exec(ctx context.Context, command sandbox.Command) (sandbox.Result, error) {
	cmd := exec.CommandContext(ctx, command.Argv[0], command.Argv[1:]...)
	cmd.Dir, cmd.Env = b.info.Workspace, append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.info.Home}, command.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = command.Stdin, command.Stdout, command.Stderr
	if err := cmd.Start(); err != nil {
		return sandbox.Result{}, err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		// The process's state says how it ended.
		_ = cmd.Wait()
	}()
	for {
		select {
		case sig := <-command.Signals:
			_ = cmd.Process.Signal(syscall.Signal(sig))
		case <-ended:
			code := cmd.ProcessState.ExitCode()
			if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				code = sandbox.Signal(status.Signal()).ExitCode()
			}
			return sandbox.Result{ExitCode: code}, ctx.Err()
		}
	}
}
