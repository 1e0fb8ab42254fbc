package agent

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostexec"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Locate returns the real path of the host's Claude Code. It only ever runs
// inside a sandbox, so a copy in the workspace will do.
func Locate(pathList string) (string, error) {
	program, err := hostexec.Find(Program, pathList, nil)
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return "", advice.New("Claude Code (claude) is not on PATH", InstallHint)
	}
	return program, nil
}

// Installation is what must be readable for program to run: the program
// itself, or the npm folder that it is part of.
func Installation(program string) string {
	const modules = string(filepath.Separator) + "node_modules"
	if i := strings.LastIndex(program, modules+string(filepath.Separator)); i >= 0 {
		return program[:i+len(modules)]
	}
	return program
}

// CheckInside makes sure that a sandbox's image, or else its template, has Claude Code.
func CheckInside(ctx context.Context, box sandbox.Sandbox, env []string, fromImage bool) error {
	result, err := box.Exec(ctx, sandbox.Command{Argv: []string{"sh", "-c", "command -v " + Program}, Env: env})
	switch {
	case err != nil || result.ExitCode == 0:
		return err
	case fromImage:
		return advice.New("the image has no Claude Code (claude)", "Use the official image, which `parallel-cc image build` makes, or install Claude Code in yours.")
	default:
		return advice.New("the template has no Claude Code (claude)", "Use a template that has it, such as --e2b-template claude.")
	}
}
